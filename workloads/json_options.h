// Reads a workload's options from its JSON text.
#pragma once

#include <memory>
#include <string_view>

#include "workloads/definition.h"

namespace txtriage {

class JsonOptions : public Options {
 public:
  /// Throws if the JSON has a key that nobody has asked for.
  virtual void refuse_unknown() const = 0;
};

std::unique_ptr<JsonOptions> parse_options(std::string_view json);

}  // namespace txtriage
