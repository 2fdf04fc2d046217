// txtriage-load: the load generator on the kernel's sockets.

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <nlohmann/json.hpp>

#include "client-lib/sockets/socket_link.h"
#include "client-lib/sockets/udp.h"
#include "plumbing/clock.h"
#include "plumbing/command_line.h"
#include "plumbing/pinning.h"
#include "tools/cli/native/load_setup.h"
#include "tools/cli/native/termination.h"

namespace txtriage::client {
namespace {

CommandLine read_flags(int argc, char** argv) {
  return {argc,
          argv,
          "Sends a workload to a server, as its management socket tells it to.",
          {{"workload", "JSON", "The same as the server's"},
           {"server", "HOST", "The server's name or address"},
           {"port", "N", "Of the server's worker 0", std::to_string(wire::kPort)},
           {"management", "PATH", "The Unix socket to listen on"},
           {"cpu", "N", "The CPU to run on", ""},
           {"seed", "N", "Of the calls and their arrival times", "1"},
           {"timeout-seconds", "N", "Until a request with no answer ends as unknown", "10"}}};
}

Json inject_faults(LoadService& service, SocketLink& link, const Json& request) {
  const Faults faults{.loss = number_in(request, "loss", 0, 0, 1),
                      .duplication = number_in(request, "duplication", 0, 0, 1),
                      .delay = number_in(request, "delay", 0, 0, 1),
                      .max_delay_us = static_cast<std::uint64_t>(
                          number_in(request, "max_delay_us", Faults{}.max_delay_us, 0, 6e7))};
  const auto seed = static_cast<std::uint64_t>(number_in(request, "seed", 0, 0, 1e18));
  FaultCounts counts;
  service.aside([&](std::uint64_t) {
    link.set_faults(faults, seed);
    counts = link.fault_counts();
  });
  return {{"lost", counts.lost}, {"duplicated", counts.duplicated}, {"delayed", counts.delayed}};
}

void drive(LoadService& service, SocketLink& link, const Termination& termination) {
  // Looking for a signal is a system call, so it is done only now and then.
  constexpr std::uint64_t kLookEveryNs = 50'000'000;
  LoadDriver& driver = service.driver();
  for (std::uint64_t look_ns = 0;;) {
    std::uint64_t now_ns = monotonic_ns();
    if (now_ns >= look_ns) {
      if (termination.wait_for({})) break;
      look_ns = now_ns + kLookEveryNs;
    }
    const auto received = link.receive(now_ns);
    now_ns = monotonic_ns();
    driver.receive(received, now_ns);
    service.attend(now_ns);
    const std::uint64_t next_ns = driver.step(SocketLink::kBurst, now_ns);
    service.attend(now_ns);
    link.send(driver.session().outbox(), now_ns);
    if (next_ns > now_ns && link.wait(std::min(next_ns, look_ns), service.wake_fd())) {
      eventfd_t wakes = 0;
      eventfd_read(service.wake_fd(), &wakes);
    }
  }
  hang_up(driver.session(), link, monotonic_ns());
}

void serve(int argc, char** argv) {
  const CommandLine flags = read_flags(argc, argv);
  const Termination termination;
  SocketLink link({resolve_host(flags.text("server")),
                   static_cast<std::uint16_t>(flags.number("port", 1, UINT16_MAX))});
  if (!flags.text("cpu").empty()) pin(pthread_self(), flags.number("cpu", 0, CPU_SETSIZE - 1));
  prctl(PR_SET_TIMERSLACK, 1);

  const auto service = make_load_service(
      {.workload = flags.text("workload"),
       .management = flags.text("management"),
       .seed = flags.number("seed", 0, UINT64_MAX),
       .timeout_seconds = static_cast<double>(flags.number("timeout-seconds", 1, 3600))});
  service->management().on("faults", [&, &load = *service](const Json& request) {
    return inject_faults(load, link, request);
  });
  service->management().listen();
  drive(*service, link, termination);
}

}  // namespace
}  // namespace txtriage::client

int main(int argc, char** argv) {
  return txtriage::report_errors("txtriage-load", argc, argv, txtriage::client::serve);
}
