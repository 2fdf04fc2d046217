// Reads a workload's options from its JSON text.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "workloads/definition.h"

namespace txtriage {

/// The options to blame stand apart from the text, so that their line in a file can be named.
struct OptionError : std::runtime_error {
  OptionError(std::vector<std::string> blamed, const std::string& message)
      : std::runtime_error(message), options(std::move(blamed)) {}

  std::vector<std::string> options;
};

class JsonOptions : public Options {
 public:
  /// Throws if the JSON has a key that nobody has asked for.
  virtual void refuse_unknown() const = 0;
};

std::unique_ptr<JsonOptions> parse_options(std::string_view json);

}  // namespace txtriage
