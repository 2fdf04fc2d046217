// What a counter or a meter keeps for one index, or for one table entry.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace txtriage::fastswitch {

struct Count {
  uint64_t packets;
  uint64_t bytes;

  void add(uint64_t packet_bytes) {
    packets += 1;
    bytes += packet_bytes;
  }
};

// In packets or in bytes, as the program declares the meter. Rates are per second.
struct MeterRates {
  uint64_t committed_rate;
  uint64_t committed_burst;
  uint64_t peak_rate;
  uint64_t peak_burst;
};

// The two-rate three-colour marker of RFC 2698. One that is all zeros marks everything green.
class Meter {
 public:
  enum Colour : uint64_t { kGreen = 0, kYellow = 1, kRed = 2 };

  // Both buckets start full.
  void configure(const std::optional<MeterRates>& rates) {
    *this = {};
    if (!rates) return;
    committed_ = {0, rates->committed_rate, rates->committed_burst};
    peak_ = {0, rates->peak_rate, rates->peak_burst};
    is_configured_ = true;
  }

  Colour mark(uint64_t now_us, uint64_t tokens) {
    if (!is_configured_) return kGreen;
    if (now_us > refilled_us_) {
      committed_.refill(now_us - refilled_us_);
      peak_.refill(now_us - refilled_us_);
      refilled_us_ = now_us;
    }
    if (!peak_.take(tokens)) return kRed;
    return committed_.take(tokens) ? kGreen : kYellow;
  }

 private:
  struct Bucket {
    // In millionths of a token, so that each microsecond returns a whole number of them.
    static constexpr __uint128_t kPerToken = 1'000'000;

    __uint128_t spent;
    uint64_t rate;
    uint64_t burst;

    void refill(uint64_t elapsed_us) { spent -= std::min(spent, __uint128_t{elapsed_us} * rate); }

    bool take(uint64_t tokens) {
      if (spent + tokens * kPerToken > burst * kPerToken) return false;
      spent += tokens * kPerToken;
      return true;
    }
  };

  Bucket committed_;
  Bucket peak_;
  uint64_t refilled_us_;
  bool is_configured_;
};

// A table entry's direct counter and direct meter.
struct DirectResources {
  Count count;
  Meter meter;
};

}  // namespace txtriage::fastswitch
