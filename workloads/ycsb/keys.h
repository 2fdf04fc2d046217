// YCSB's request distributions.
#pragma once

#include <cstdint>

#include "workloads/random.h"

namespace txtriage::ycsb {

/// Ranks from 0, with YCSB's skew of 0.99, by the method of Gray et al., SIGMOD 1994.
class Zipfian {
 public:
  explicit Zipfian(std::uint64_t items);
  std::uint64_t draw(Random& random) const;

 private:
  std::uint64_t items_;
  double zeta_;
  double eta_;
};

enum class Distribution : std::uint8_t { kUniform, kZipfian, kLatest, kHotspot };

class KeyChooser {
 public:
  KeyChooser(Distribution distribution, std::uint32_t records, double hot_data,
             double hot_operations);

  /// A record's number, or with kLatest its age: 0 is the newest.
  std::uint32_t draw(Random& random) const;

 private:
  Distribution distribution_;
  std::uint32_t records_;
  std::uint32_t hot_records_;
  double hot_operations_;
  Zipfian zipfian_;
};

}  // namespace txtriage::ycsb
