#include "fastswitch/pipeline/table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <stdexcept>

namespace txtriage::fastswitch {
namespace {

// A key of 12 and 64 bits, which takes two words.
Table make_table(size_t max_entries) {
  Table table("Ingress.t", {{12, 0, 0}, {64, 1, 0}}, {{"Ingress.set", {32}}, {"NoAction", {}}},
              max_entries);
  table.set_default({"set", {0}});
  return table;
}

TEST(Table, ExactLookupsAgreeWithAMapThroughGrowthAndErasure) {
  Table table = make_table(5000);
  std::map<std::array<uint64_t, 2>, uint64_t> model;
  std::mt19937_64 random(1);
  const auto random_key = [&] {
    return std::array<uint64_t, 2>{random() % 60, random() % 60 << 50};
  };
  for (uint64_t step = 1; step < 50'000; ++step) {
    const auto key = random_key();
    if (model.contains(key) && random() % 3 != 0) {
      table.erase({{key[0]}, {key[1]}});
      model.erase(key);
    } else {
      table.write({{key[0]}, {key[1]}}, {"set", {step}});
      model[key] = step;
    }
    const auto wanted = random_key();
    const auto found = table.exact<2, 1>(wanted);
    ASSERT_EQ(found.hit, model.contains(wanted));
    ASSERT_EQ(found.argument(0), found.hit ? model[wanted] : 0);
  }
}

TEST(Table, TheMatchingRuleOfHighestPriorityWinsAsRulesComeAndGo) {
  Table table = make_table(5000);
  std::map<uint32_t, std::vector<Match>> by_priority;
  std::mt19937_64 random(2);
  for (int step = 0; step < 20'000; ++step) {
    const auto priority = static_cast<uint32_t>(1 + random() % 40);
    if (const auto rule = by_priority.extract(priority)) {
      table.erase(rule.mapped(), priority);
    } else {
      by_priority[priority] = {{random() % 8, random() % 8}, {random() % 2, random() % 2}};
      table.write(by_priority[priority], {"set", {priority}}, priority);
    }
    const std::array<uint64_t, 2> key{random() % 8, random() % 2};
    uint32_t best = 0;
    for (const auto& [candidate, rule] : by_priority) {
      const auto matches = [&, &own = rule](size_t i) {
        return ((own[i].value ^ key[i]) & own[i].mask) == 0;
      };
      if (matches(0) && matches(1)) best = candidate;
    }
    ASSERT_EQ((table.masked<2, 1>(key)).argument(0), best);
  }
}

TEST(Table, RangesCompeteByPriorityWithEachOtherAndWithMaskedRules) {
  Table table = make_table(5000);
  std::map<uint32_t, std::vector<Match>> by_priority;
  std::mt19937_64 random(3);
  constexpr uint64_t kHigh = ~uint64_t{0} - 7;
  for (int step = 0; step < 20'000; ++step) {
    const auto priority = static_cast<uint32_t>(1 + random() % 20);
    if (const auto rule = by_priority.extract(priority)) {
      table.erase(rule.mapped(), priority);
    } else {
      const uint64_t low = random() % 8;
      by_priority[priority] = {{random() % 2, random() % 2},
                               {.value = kHigh + low, .extent = random() % (8 - low)}};
      table.write(by_priority[priority], {"set", {priority}}, priority);
    }
    const std::array<uint64_t, 2> key{random() % 4, kHigh - 1 + random() % 9};
    uint32_t best = 0;
    for (const auto& [candidate, rule] : by_priority) {
      const bool in_range = rule[1].value <= key[1] && key[1] <= rule[1].value + rule[1].extent;
      if (in_range && ((rule[0].value ^ key[0]) & rule[0].mask) == 0) best = candidate;
    }
    ASSERT_EQ((table.ranged<2, 1>(key)).argument(0), best);
  }
}

TEST(Table, AWriteThatDoesNotSuitItChangesNothing) {
  Table table = make_table(1);
  table.write({{1}, {2}}, {"set", {7}});
  EXPECT_THROW(table.write({{1}, {3}}, {"set", {8}}), std::invalid_argument);  // It is full.
  EXPECT_THROW(table.write({{1}}, {"set", {8}}), std::invalid_argument);
  EXPECT_THROW(table.write({{0x1001}, {2}}, {"set", {8}}), std::invalid_argument);
  EXPECT_THROW(table.write({{1}, {2}}, {"et", {8}}), std::invalid_argument);
  EXPECT_THROW(table.write({{1}, {2}}, {"set", {}}), std::invalid_argument);
  EXPECT_THROW(table.write({{1}, {2}}, {"set", {uint64_t{1} << 32}}), std::invalid_argument);
  EXPECT_THROW(table.resources({{1}, {2}}), std::invalid_argument);
  EXPECT_THROW(table.erase({{1}, {3}}), std::invalid_argument);
  EXPECT_EQ((table.exact<2, 1>({1, 2})).argument(0), 7U);
  EXPECT_FALSE((table.exact<2, 1>({1, 3})).hit);
}

}  // namespace
}  // namespace txtriage::fastswitch
