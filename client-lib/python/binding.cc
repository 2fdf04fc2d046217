// The native half of the Python package. txtriage/_native.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client-lib/client.h"

namespace txtriage {
namespace {

namespace nb = nanobind;

template <typename Duration>
Duration from_seconds(double seconds) {
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds));
}

/// Names requests by number, so that no Python object is touched while the GIL is released.
class NumberedClient {
 public:
  explicit NumberedClient(ClientOptions options) : client(std::move(options)) {}

  void submit(std::uint64_t number, std::uint8_t type, const nb::bytes& arguments,
              std::uint16_t partition, std::uint8_t affinity, std::uint8_t priority) {
    const std::span bytes(static_cast<const std::byte*>(arguments.data()), arguments.size());
    client.submit({type, bytes, partition, affinity, priority}, [this, number](Answer answer) {
      ended_.emplace_back(number, std::move(answer));
    });
  }

  nb::list poll(double max_wait_s) {
    {
      const nb::gil_scoped_release unlocked;
      client.poll(from_seconds<std::chrono::nanoseconds>(max_wait_s));
    }
    nb::list answers;
    for (const auto& [number, answer] : ended_) {
      answers.append(nb::make_tuple(number, static_cast<int>(answer.status),
                                    nb::bytes(answer.result.data(), answer.result.size())));
    }
    ended_.clear();
    return answers;
  }

  Client client;

 private:
  std::vector<std::pair<std::uint64_t, Answer>> ended_;
};

void connect(NumberedClient* self, const std::string& host, std::uint16_t port,
             std::uint32_t connections, double connect_timeout_s, double timeout_s,
             double min_retry_s, const std::vector<std::uint16_t>& source_ports, bool probe) {
  using std::chrono::milliseconds;
  const nb::gil_scoped_release unlocked;
  new (self) NumberedClient({.host = host,
                             .port = port,
                             .connections = connections,
                             .connect_timeout = from_seconds<milliseconds>(connect_timeout_s),
                             .timeout = from_seconds<milliseconds>(timeout_s),
                             .min_retry = from_seconds<milliseconds>(min_retry_s),
                             .source_ports = source_ports,
                             .probe_source_ports = probe});
}

void inject(NumberedClient& self, double loss, double duplication, double delay,
            std::uint64_t max_delay_us, std::uint64_t seed) {
  self.client.inject({loss, duplication, delay, max_delay_us}, seed);
}

nb::tuple counts(const NumberedClient& self) {
  const auto [retries, reconnects, faults] = self.client.counts();
  return nb::make_tuple(retries, reconnects, faults.lost, faults.duplicated, faults.delayed);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(txtriage_native_client, module) {
  using Self = const NumberedClient&;
  module.attr("MAX_ARGUMENT_BYTES") = Request::kMaxArgumentBytes;
  nb::class_<NumberedClient>(module, "NumberedClient")
      .def("__init__", connect)
      .def("submit", &NumberedClient::submit)
      .def("poll", &NumberedClient::poll)
      .def("inject", inject)
      .def("counts", counts)
      .def("fd", [](Self self) { return self.client.fd(); })
      .def("poll_in", [](Self self) { return 1e-9 * self.client.poll_in().count(); })
      .def("type", [](Self self, const std::string& name) { return self.client.type(name); })
      .def("type_names", [](Self self) { return self.client.type_names(); })
      .def("partitions", [](Self self) { return self.client.partitions(); });
}

}  // namespace txtriage
