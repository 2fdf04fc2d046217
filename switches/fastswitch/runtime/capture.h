// Writes the frames of all ports to one pcapng file, each with its port and direction.

#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "fastswitch/runtime/port.h"

namespace txtriage::fastswitch {

class Capture {
 public:
  enum class Direction : uint32_t { kIn = 1, kOut = 2 };

  // Throws std::system_error if it cannot create the file.
  Capture(const std::string& path, uint64_t max_bytes);

  // Frames that come after the file has reached its limit, or the disk is full, are only counted.
  void record(uint32_t port, Direction direction, std::span<const Frame> frames);
  void flush();

  uint64_t recorded() const { return recorded_; }
  uint64_t skipped() const { return skipped_; }

 private:
  uint32_t interface_of(uint32_t port);
  bool write_block(uint32_t type, const std::string& body);

  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
  std::map<uint32_t, uint32_t> interfaces_;
  uint64_t bytes_left_;
  uint64_t recorded_ = 0;
  uint64_t skipped_ = 0;
};

}  // namespace txtriage::fastswitch
