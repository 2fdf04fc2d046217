// Latencies in HdrHistogram's log-linear buckets.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace txtriage::client {

/// Keeps each value to within 0.4%.
class Histogram {
 public:
  void record(std::uint64_t value) {
    const unsigned shift = std::bit_width(value >> (kPrecisionBits + 1));
    ++counts_[(std::size_t{shift} << kPrecisionBits) + (value >> shift)];
  }

  void add(const Histogram& other) {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
  }

  /// The middle value and the count of each bucket that is in use, in rising order.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> buckets() const {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> used;
    for (std::size_t index = 0; index < counts_.size(); ++index) {
      if (counts_[index] == 0) continue;
      const std::size_t shift = std::max<std::size_t>(index >> kPrecisionBits, 1) - 1;
      const std::uint64_t lowest = (index - (shift << kPrecisionBits)) << shift;
      used.emplace_back(lowest + (std::uint64_t{1} << shift) / 2, counts_[index]);
    }
    return used;
  }

 private:
  static constexpr unsigned kPrecisionBits = 7;

  std::vector<std::uint64_t> counts_ =
      std::vector<std::uint64_t>((64 - kPrecisionBits + 1) << kPrecisionBits);
};

}  // namespace txtriage::client
