#include "client-lib/faults/faults.h"

#include <stdexcept>
#include <string>
#include <utility>

namespace txtriage {

void Faults::check() const {
  for (const auto& [name, share] :
       {std::pair{"loss", loss}, {"duplication", duplication}, {"delay", delay}}) {
    if (!(share >= 0 && share <= 1)) {
      throw std::invalid_argument(std::string(name) + " must be a share from 0 to 1");
    }
  }
  if (max_delay_us > 60'000'000) {
    throw std::invalid_argument("max_delay_us must be at most 60000000, which is a minute");
  }
}

}  // namespace txtriage
