#include "fastswitch/runtime/capture.h"

#include <fcntl.h>

#include <chrono>
#include <string_view>

#include "plumbing/file_descriptor.h"

namespace txtriage::fastswitch {
namespace {

constexpr uint32_t kSectionBlock = 0x0a0d0d0a;
constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kPacketBlock = 6;
constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr uint16_t kEthernet = 1;
constexpr uint16_t kNameOption = 2;
constexpr uint16_t kFlagsOption = 2;
constexpr uint16_t kResolutionOption = 9;
constexpr uint8_t kNanoseconds = 9;

// The bytes of the numbers, in this machine's order.
template <typename... Numbers>
std::string packed(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

std::string padded(std::string_view bytes) {
  return std::string(bytes) + std::string(-bytes.size() % 4, '\0');
}

std::string option(uint16_t code, std::string_view value) {
  return packed(code, static_cast<uint16_t>(value.size())) + padded(value);
}

}  // namespace

Capture::Capture(const std::string& path, uint64_t max_bytes) : bytes_left_(max_bytes) {
  // Only its owner may read it: it holds every client's data and tokens.
  const int fd = checked(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                         "Cannot create the capture file " + path);
  file_.reset(fdopen(fd, "w"));
  write_block(kSectionBlock, packed(kByteOrderMagic, uint16_t{1}, uint16_t{0}, int64_t{-1}));
}

void Capture::record(uint32_t port, Direction direction, std::span<const Frame> frames) {
  if (bytes_left_ == 0) {
    skipped_ += frames.size();
    return;
  }
  const uint32_t interface = interface_of(port);
  const uint64_t now_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::string options = option(kFlagsOption, packed(direction)) + option(0, "");
  for (const Frame& frame : frames) {
    const auto bytes = static_cast<uint32_t>(frame.bytes);
    std::string body = packed(interface, static_cast<uint32_t>(now_ns >> 32),
                              static_cast<uint32_t>(now_ns), bytes, bytes);
    body += padded({reinterpret_cast<const char*>(frame.data), frame.bytes});
    body += options;
    ++(write_block(kPacketBlock, body) ? recorded_ : skipped_);
  }
}

void Capture::flush() { std::fflush(file_.get()); }

uint32_t Capture::interface_of(uint32_t port) {
  const auto [known, is_new] = interfaces_.try_emplace(port, interfaces_.size());
  if (is_new) {
    write_block(kInterfaceBlock, packed(kEthernet, uint16_t{0}, uint32_t{0}) +
                                     option(kNameOption, "port" + std::to_string(port)) +
                                     option(kResolutionOption, packed(kNanoseconds)) +
                                     option(0, ""));
  }
  return known->second;
}

bool Capture::write_block(uint32_t type, const std::string& body) {
  const auto bytes = static_cast<uint32_t>(body.size() + 3 * sizeof(uint32_t));
  const std::string block = packed(type, bytes) + body + packed(bytes);
  const bool written =
      bytes <= bytes_left_ && std::fwrite(block.data(), bytes, 1, file_.get()) == 1;
  bytes_left_ = written ? bytes_left_ - bytes : 0;
  return written;
}

}  // namespace txtriage::fastswitch
