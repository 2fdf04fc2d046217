#include "plumbing/trace.h"

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "wire/describe.h"

namespace txtriage {
namespace {

bool asked_for_tracing() {
  const char* const setting = std::getenv("TXTRIAGE_TRACE");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

}  // namespace

std::atomic<bool> tracing = asked_for_tracing();

void trace(std::string_view who, std::string_view event) {
  // The wall clock lets the traces of two hosts be merged with `sort`.
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::fprintf(stderr, "%ld.%06ld %.*s %.*s\n", now.tv_sec, now.tv_nsec / 1000,
               static_cast<int>(who.size()), who.data(), static_cast<int>(event.size()),
               event.data());
}

void trace(std::string_view who, std::string_view verb, Address peer, wire::Bytes datagram) {
  const std::string route =
      std::string(verb) + " " + format_ip(peer.ip) + ":" + std::to_string(peer.port) + " ";
  for (const std::string& line : wire::describe(datagram)) trace(who, route + line);
}

}  // namespace txtriage
