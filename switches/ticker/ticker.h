// The source of ticks for switches that have no packet generator.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <functional>
#include <string>

#include "plumbing/file_descriptor.h"

namespace txtriage {

class Ticker {
 public:
  /// The interface must lead to a trusted port of the switch.
  Ticker(const std::string& interface, std::uint32_t switch_ip);

  /// Ticks until `wait`, which sleeps for the time that it is given, returns true.
  void run(std::uint64_t interval_ns, const std::function<bool(const timespec&)>& wait) const;

 private:
  /// Padded to Ethernet's minimum.
  using Frame = std::array<std::byte, 60>;

  static Frame tick_frame(std::uint32_t switch_ip);

  const Frame tick_;
  const FileDescriptor raw_;
};

}  // namespace txtriage
