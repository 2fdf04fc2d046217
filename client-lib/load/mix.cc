#include "client-lib/load/mix.h"

#include <stdexcept>

namespace txtriage::client {

GeneratedCall Mix::next(std::span<std::byte> arguments) {
  constexpr unsigned kMostDraws = 100'000;
  const unsigned wanted = types_(random_);
  for (unsigned draw = 0; draw < kMostDraws; ++draw) {
    if (const GeneratedCall call = workload_.next(arguments); call.type == wanted) return call;
  }
  throw std::runtime_error("the mix has '" + names_[wanted] +
                           "', which the workload does not call: give it a share in the "
                           "workload's own options");
}

}  // namespace txtriage::client
