// Puts a result together from its fragments.
#pragma once

#include <algorithm>
#include <bitset>
#include <vector>

#include "wire/messages.h"

namespace txtriage::client {

/// Fragments may come in any order and from any attempt, since the server repeats the same result.
/// So a long result completes even if no attempt arrives whole.
class Reassembly {
 public:
  explicit Reassembly(std::size_t total_bytes) : bytes_(total_bytes) {}

  /// Returns whether the fragment was new.
  bool add(const wire::ResultPart& fragment) {
    const std::size_t index = fragment.offset / wire::kFragmentBytes;
    if (fragment.total_bytes != bytes_.size() || have_[index]) return false;
    have_.set(index);
    std::copy(fragment.bytes.begin(), fragment.bytes.end(), bytes_.data() + fragment.offset);
    return true;
  }

  bool complete() const { return have_.count() == wire::result_datagrams(bytes_.size()); }
  wire::Bytes bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
  std::bitset<wire::result_datagrams(wire::kMaxResultBytes)> have_;
};

}  // namespace txtriage::client
