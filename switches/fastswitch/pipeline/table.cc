#include "fastswitch/pipeline/table.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <span>
#include <stdexcept>
#include <utility>

#include "fastswitch/pipeline/bits.h"

namespace txtriage::fastswitch {
namespace {

// Sparse enough that most lookups end at the first slot, where the branch is predictable.
constexpr size_t kSlotsPerRow = 4;
constexpr size_t kFirstSlots = 64;
constexpr size_t kWordBytes = sizeof(uint64_t);

}  // namespace

bool is_named(std::string_view full_name, std::string_view name) {
  return full_name.ends_with(name) &&
         (full_name.size() == name.size() || full_name[full_name.size() - name.size() - 1] == '.');
}

void Table::Shape::put(const uint64_t* row) {
  if ((count + 1) * kSlotsPerRow > last_slot + 1) resize(2 * (last_slot + 1));
  uint64_t* slot = probe(row + 1, mask.size(), row_words);
  if (*slot == kEmpty) ++count;
  std::copy_n(row, row_words, slot);
}

void Table::Shape::remove(const uint64_t* key) {
  size_t hole = (probe(key, mask.size(), row_words) - rows) / row_words;
  // Later rows move back into the hole, unless that would put them before their home.
  for (size_t slot = (hole + 1) & last_slot; rows[slot * row_words] != kEmpty;
       slot = (slot + 1) & last_slot) {
    const uint64_t* row = &rows[slot * row_words];
    if (((slot - home(row + 1, mask.size())) & last_slot) >= ((slot - hole) & last_slot)) {
      std::copy_n(row, row_words, &rows[hole * row_words]);
      hole = slot;
    }
  }
  std::fill_n(&rows[hole * row_words], row_words, kEmpty);
  --count;
}

void Table::Shape::resize(size_t slots) {
  const std::span<const uint64_t> old(rows, storage ? (last_slot + 1) * row_words : 0);
  const auto old_storage = std::exchange(
      storage, std::make_unique<uint64_t[]>(slots * row_words + kCacheLineBytes / kWordBytes));
  rows = storage.get() + -reinterpret_cast<uintptr_t>(storage.get()) % kCacheLineBytes / kWordBytes;
  last_slot = slots - 1;
  hash_shift = std::countl_zero(uint64_t{last_slot});
  count = 0;
  for (size_t at = 0; at < old.size(); at += row_words) {
    if (old[at] != kEmpty) put(&old[at]);
  }
}

Table::Table(std::string name, std::vector<KeyField> key, std::vector<Action> actions,
             size_t max_entries, bool has_resources)
    : name_(std::move(name)),
      key_(std::move(key)),
      actions_(std::move(actions)),
      max_entries_(max_entries),
      key_words_(key_.empty() ? 0 : key_.back().word + 1),
      has_resources_(has_resources) {
  for (const Action& action : actions_) {
    most_arguments_ = std::max(most_arguments_, action.parameter_bits.size());
  }
  row_words_ = row_words(key_words_, most_arguments_ + (has_resources ? 1 : 0));
  default_row_.resize(row_words_);
  whole_ = new_shape(pattern_of(std::vector<Match>(key_.size())).mask);
}

void Table::write(const std::vector<Match>& key, const Call& call, uint32_t priority) {
  if (key_.empty()) throw std::invalid_argument(name_ + " has no key: set its default action");
  const Pattern pattern = pattern_of(key);
  uint32_t rank = priority;
  if (priority == 0) {
    for (const uint64_t word : pattern.mask) rank += std::popcount(word);
  }
  Words row = row_of(pattern.value, call, rank);

  const auto known = entries_.find(pattern);
  if (known == entries_.end() || !known->second.contains(priority)) {
    if (entry_count_ == max_entries_) throw std::invalid_argument(name_ + " is full");
    ++entry_count_;
  }
  auto& [kept_pattern, by_priority] = *entries_.try_emplace(pattern).first;
  Entry& entry = by_priority[priority];
  if (has_resources_) {
    if (!entry.resources) entry.resources = std::make_unique<DirectResources>();
    row[1 + key_words_ + most_arguments_] = std::bit_cast<uint64_t>(entry.resources.get());
  }
  entry.row = std::move(row);
  publish(kept_pattern, by_priority.rbegin()->second.row.data());
}

void Table::erase(const std::vector<Match>& key, uint32_t priority) {
  const auto known = entries_.find(pattern_of(key));
  if (known == entries_.end() || known->second.erase(priority) == 0) {
    throw std::invalid_argument(name_ + " has no such entry");
  }
  --entry_count_;
  const auto& [pattern, left] = *known;
  publish(pattern, left.empty() ? nullptr : left.rbegin()->second.row.data());
  if (left.empty()) entries_.erase(known);
}

void Table::set_default(const Call& call) { default_row_ = row_of(Words(key_words_), call, 0); }

DirectResources& Table::resources(const std::vector<Match>& key, uint32_t priority) {
  if (!has_resources_) throw std::invalid_argument(name_ + " has no direct counter or meter");
  const auto known = entries_.find(pattern_of(key));
  if (known == entries_.end() || !known->second.contains(priority)) {
    throw std::invalid_argument(name_ + " has no such entry");
  }
  return *known->second.at(priority).resources;
}

void Table::publish(const Pattern& pattern, const uint64_t* row) {
  if (!pattern.extents.empty()) {
    std::erase_if(range_rules_, [&](const RangeRule& rule) { return rule.pattern == &pattern; });
    if (row == nullptr) return;
    const auto tag = [](const RangeRule& rule) { return *rule.row; };
    range_rules_.insert(std::ranges::upper_bound(range_rules_, *row, std::greater(), tag),
                        {&pattern, row});
  } else if (row != nullptr) {
    shape_of(pattern.mask).put(row);
  } else {
    shape_of(pattern.mask).remove(pattern.value.data());
    std::erase_if(partial_, [](const Shape& each) { return each.count == 0; });
  }
}

const uint64_t* Table::first_in_range(const uint64_t* key, uint64_t tag_to_beat) const {
  for (const auto& [pattern, row] : range_rules_) {
    if (*row <= tag_to_beat) break;
    if (is_in_range(key, *pattern)) return row;
  }
  return nullptr;
}

bool Table::is_in_range(const uint64_t* key, const Pattern& pattern) const {
  for (size_t i = 0; i < key_.size(); ++i) {
    const auto [bits, word, shift] = key_[i];
    const uint64_t field = get_bits(key[word] & pattern.mask[word], shift, bits);
    // Below the range, the difference wraps round to more than any extent.
    if (field - get_bits(pattern.value[word], shift, bits) > pattern.extents[i]) return false;
  }
  return true;
}

Table::Pattern Table::pattern_of(const std::vector<Match>& key) const {
  if (key.size() != key_.size()) {
    throw std::invalid_argument(name_ + " has " + std::to_string(key_.size()) + " key fields");
  }
  Pattern pattern{Words(key_words_), Words(key_words_), {}};
  for (size_t i = 0; i < key.size(); ++i) {
    const auto [bits, word, shift] = key_[i];
    if (key[i].value > ones(bits) || key[i].extent > ones(bits) - key[i].value) {
      throw std::invalid_argument("Key field " + std::to_string(i + 1) + " of " + name_ + " has " +
                                  std::to_string(bits) + " bits");
    }
    pattern.mask[word] |= (key[i].mask & ones(bits)) << shift;
    pattern.value[word] |= (key[i].mask & key[i].value) << shift;
    if (key[i].extent != 0) {
      pattern.extents.resize(key.size());
      pattern.extents[i] = key[i].extent;
    }
  }
  return pattern;
}

Table::Words Table::row_of(const Words& key, const Call& call, uint32_t priority) const {
  const auto action = std::ranges::find_if(
      actions_, [&](const Action& candidate) { return is_named(candidate.name, call.action); });
  if (action == actions_.end()) {
    throw std::invalid_argument(name_ + " has no action " + call.action);
  }
  const auto fits = [](uint64_t argument, unsigned bits) { return argument <= ones(bits); };
  if (!std::ranges::equal(call.arguments, action->parameter_bits, fits)) {
    throw std::invalid_argument("The arguments do not fit the parameters of " + action->name);
  }
  Words row(row_words_);
  row[0] = uint64_t{priority} << 32 | (action - actions_.begin() + 1);
  std::ranges::copy(call.arguments, std::ranges::copy(key, row.begin() + 1).out);
  return row;
}

Table::Shape& Table::shape_of(const Words& mask) {
  if (mask == whole_.mask) return whole_;
  const auto found = std::ranges::find(partial_, mask, &Shape::mask);
  return found != partial_.end() ? *found : partial_.emplace_back(new_shape(mask));
}

Table::Shape Table::new_shape(const Words& mask) const {
  Shape shape;
  shape.mask = mask;
  shape.row_words = row_words_;
  shape.resize(kFirstSlots);
  return shape;
}

}  // namespace txtriage::fastswitch
