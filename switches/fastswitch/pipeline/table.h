// A match-action table: one hash table for each distinct mask (tuple space search).
//
// An exact table has one mask, so a lookup is one probe. A ternary or longest-prefix table costs
// a probe for each shape of rule, however many rules there are. Rules with a range are tried one by
// one, from the highest priority down.

#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fastswitch/pipeline/metering.h"

namespace txtriage::fastswitch {

// One field of an entry's key. A mask of 0 matches anything.
struct Match {
  uint64_t value = 0;
  uint64_t mask = ~uint64_t{0};
  uint64_t extent = 0;  // A range goes from `value` to `value + extent`.
};

// An action by name, with its arguments in the order of the P4 source.
struct Call {
  std::string action;
  std::vector<uint64_t> arguments;
};

// Whether `name` is `full_name` or its end, as "forward" is of "Ingress.Forwarding.forward".
bool is_named(std::string_view full_name, std::string_view name);

class Table {
 public:
  // Where a key field lies in the 64-bit words that the generated code looks up.
  struct KeyField {
    unsigned bits;
    unsigned word;
    unsigned shift;
  };

  struct Action {
    std::string name;
    std::vector<unsigned> parameter_bits;
  };

  // A row is a tag, the key's words, then the action's arguments. In a table with direct
  // resources, their address follows as if it were one more argument than any action takes.
  template <size_t kKeyWords>
  struct Result {
    const uint64_t* row;
    bool hit;

    size_t action() const { return static_cast<uint32_t>(*row) - 1; }
    uint64_t argument(size_t index) const { return row[1 + kKeyWords + index]; }

    DirectResources& resources(size_t most_arguments) const {
      return *std::bit_cast<DirectResources*>(argument(most_arguments));
    }
  };

  Table(std::string name, std::vector<KeyField> key, std::vector<Action> actions,
        size_t max_entries, bool has_resources = false);

  const std::string& name() const { return name_; }
  bool has_resources() const { return has_resources_; }

  // These throw std::invalid_argument and change nothing if the entry does not suit the table.
  // The highest priority wins. Without priorities, the longest mask does.
  void write(const std::vector<Match>& key, const Call& call, uint32_t priority = 0);
  void erase(const std::vector<Match>& key, uint32_t priority = 0);
  void set_default(const Call& call);

  // They last from an entry's first write until it is erased.
  DirectResources& resources(const std::vector<Match>& key, uint32_t priority = 0);

  Result<0> without_key() const { return {default_row_.data(), false}; }

  // kArguments is the most that any of the table's actions takes.
  template <size_t kKeyWords, size_t kArguments>
  [[gnu::always_inline]] Result<kKeyWords> exact(const std::array<uint64_t, kKeyWords>& key) const {
    const uint64_t* row = whole_.probe(key.data(), kKeyWords, row_words(kKeyWords, kArguments));
    if (*row == kEmpty) return {default_row_.data(), false};
    return {row, true};
  }

  template <size_t kKeyWords, size_t kArguments>
  [[gnu::always_inline]] Result<kKeyWords> masked(
      const std::array<uint64_t, kKeyWords>& key) const {
    Result<kKeyWords> best{default_row_.data(), false};
    if (whole_.count != 0) best = exact<kKeyWords, kArguments>(key);
    uint64_t best_tag = best.hit ? *best.row : kEmpty;
    for (const Shape& shape : partial_) {
      const auto part = shape.part_of(key);
      const uint64_t* row = shape.probe(part.data(), kKeyWords, row_words(kKeyWords, kArguments));
      if (*row > best_tag) {
        best = {row, true};
        best_tag = *row;
      }
    }
    return best;
  }

  template <size_t kKeyWords, size_t kArguments>
  Result<kKeyWords> ranged(const std::array<uint64_t, kKeyWords>& key) const {
    const Result<kKeyWords> best = masked<kKeyWords, kArguments>(key);
    const uint64_t* better = first_in_range(key.data(), best.hit ? *best.row : kEmpty);
    return better != nullptr ? Result<kKeyWords>{better, true} : best;
  }

  // Starts to load the rows that a lookup of this key will want.
  template <size_t kKeyWords, size_t kArguments>
  [[gnu::always_inline]] void prefetch(const std::array<uint64_t, kKeyWords>& key) const {
    if (entry_count_ <= kRowsThatStayCached) return;
    constexpr size_t kStride = row_words(kKeyWords, kArguments);
    if (whole_.count != 0)
      __builtin_prefetch(whole_.rows + whole_.home(key.data(), kKeyWords) * kStride);
    for (const Shape& shape : partial_) {
      __builtin_prefetch(shape.rows + shape.home(shape.part_of(key).data(), kKeyWords) * kStride);
    }
  }

 private:
  using Words = std::vector<uint64_t>;

  // A tag holds the priority above the action's index plus one, so the best row has the largest.
  static constexpr uint64_t kEmpty = 0;

  static constexpr size_t kRowsThatStayCached = 16;

  // A power of two, so that a row is found by a shift and lies in as few cache lines as it can.
  static constexpr size_t row_words(size_t key_words, size_t arguments) {
    return std::bit_ceil(1 + key_words + arguments);
  }

  // The rows that share a mask, with linear probing.
  struct Shape {
    uint64_t* rows = nullptr;  // At the first whole cache line of `storage`.
    size_t last_slot = 0;      // The number of slots is a power of two.
    size_t hash_shift = 0;
    size_t count = 0;
    size_t row_words = 0;
    Words mask;
    std::unique_ptr<uint64_t[]> storage;

    template <size_t kKeyWords>
    std::array<uint64_t, kKeyWords> part_of(std::array<uint64_t, kKeyWords> key) const {
      for (size_t i = 0; i < kKeyWords; ++i) key[i] &= mask[i];
      return key;
    }

    // Fibonacci hashing. The product's top bits depend on all of the key.
    size_t home(const uint64_t* key, size_t key_words) const {
      uint64_t hash = 0;
      for (size_t i = 0; i < key_words; ++i) {
        hash = (std::rotl(hash, 32) ^ key[i]) * 0x9e3779b97f4a7c15;
      }
      return hash >> hash_shift;
    }

    // The key's row, or the empty one where it would go. The sizes are constants in a lookup.
    [[gnu::always_inline]] uint64_t* probe(const uint64_t* key, size_t key_words,
                                           size_t stride) const {
      for (size_t slot = home(key, key_words);; slot = (slot + 1) & last_slot) {
        uint64_t* row = rows + slot * stride;
        bool same = true;
        for (size_t i = 0; i < key_words; ++i) same &= row[1 + i] == key[i];
        if (same || *row == kEmpty) [[likely]] {
          return row;
        }
      }
    }

    void put(const uint64_t* row);
    void remove(const uint64_t* key);
    void resize(size_t slots);
  };

  struct Pattern {
    Words mask;
    Words value;
    Words extents;  // Of each field, or empty if none is a range.
    auto operator<=>(const Pattern&) const = default;
  };

  struct Entry {
    Words row;
    std::unique_ptr<DirectResources> resources;
  };

  struct RangeRule {
    const Pattern* pattern;
    const uint64_t* row;
  };

  const uint64_t* first_in_range(const uint64_t* key, uint64_t tag_to_beat) const;
  bool is_in_range(const uint64_t* key, const Pattern& pattern) const;

  // Has lookups find `row` for the pattern, or nothing if it is null.
  void publish(const Pattern& pattern, const uint64_t* row);

  Pattern pattern_of(const std::vector<Match>& key) const;
  Words row_of(const Words& key, const Call& call, uint32_t priority) const;
  Shape new_shape(const Words& mask) const;
  Shape& shape_of(const Words& mask);

  Shape whole_;  // The entries that match on every bit.
  std::vector<Shape> partial_;
  Words default_row_;

  std::string name_;
  std::vector<KeyField> key_;
  std::vector<Action> actions_;
  size_t max_entries_;
  size_t key_words_;
  size_t row_words_;
  size_t entry_count_ = 0;
  size_t most_arguments_ = 0;
  bool has_resources_;

  // Every entry by priority. Only the best of each pattern can match, so only it is published.
  std::map<Pattern, std::map<uint32_t, Entry>> entries_;
  std::vector<RangeRule> range_rules_;  // By falling tag.
};

}  // namespace txtriage::fastswitch
