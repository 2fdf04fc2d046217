#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "netsilo/engine/engine.h"
#include "workloads/tests/caller.h"
#include "workloads/tpcc/nurand.h"
#include "workloads/tpcc/tables.h"
#include "workloads/workload.h"

namespace txtriage::tpcc {
namespace {

using enum Outcome;

class TpccTest : public testing::Test {
 protected:
  static Schema& with_procedures(const Tables& tables, Schema& schema) {
    declare_procedures(tables, schema, false);
    return schema;
  }

  /// Points into the database, so a test can also corrupt it.
  template <class Row>
  Row& row(Table<Row> table, Key key) {
    const Row* found = nullptr;
    engine_.inspect([&](const Contents& contents) { found = contents.get(table, key); });
    return const_cast<Row&>(*found);
  }

  std::string violations() {
    Violations found;
    engine_.inspect([&](const Contents& contents) { check(tables_, contents, found); });
    std::string all;
    for (const std::string& sentence : found.sentences) all += sentence;
    return all;
  }

  /// Changes a field, expects the checker to name a condition, and changes it back.
  template <class Field>
  void expect_caught(Field& field, int change, const char* finding) {
    const Field intact = std::exchange(field, static_cast<Field>(field + change));
    EXPECT_NE(violations().find(finding), std::string::npos) << finding;
    field = intact;
  }

  /// Hides a row, expects the checker to notice, and brings it back.
  template <class Row>
  void expect_missed(Table<Row> table, Key key, const char* finding) {
    engine::Record& record = reinterpret_cast<engine::Record*>(&row(table, key))[-1];
    record.word &= ~engine::kPresent;
    EXPECT_NE(violations().find(finding), std::string::npos) << finding;
    record.word |= engine::kPresent;
  }

  Schema schema_;
  const Tables tables_{schema_, 1};
  engine::Engine engine_{with_procedures(tables_, schema_),
                         {"tpcc", [this](Contents& contents) { load(tables_, contents); }},
                         {.memory_limit_bytes = std::size_t{1} << 30, .data_directory = {}}};
  Caller caller_{engine_};
};

TEST_F(TpccTest, TheCheckerCatchesACorruptedOrMissingRowInEachTable) {
  caller_.call_generated(*make_workload(R"({"name": "tpcc"})")->generator(0), 2000);
  ASSERT_EQ(violations(), "");
  const Key order = numbered_key(3, 5);
  expect_caught(row(tables_.warehouses, 0).ytd, 1, "Condition 1 ");
  expect_caught(row(tables_.districts, 3).next_order, 1, "Condition 2 ");
  expect_caught(row(tables_.orders, order).line_count, -1, "Condition 4 ");
  expect_caught(row(tables_.orders, numbered_key(3, 2999)).carrier, 1, "Condition 5 ");
  expect_caught(row(tables_.orders, order).line_count, -1, "Condition 6 ");
  expect_caught(row(tables_.order_lines, line_key(numbered_key(3, 2999), 1)).delivery_date, 1,
                "Condition 7 ");
  expect_caught(row(tables_.history, order).amount, 1, "Condition 8 ");
  expect_caught(row(tables_.districts, 3).ytd, 1, "Condition 9 ");
  expect_caught(row(tables_.order_lines, line_key(order, 1)).amount, 1, "Condition 10 ");
  expect_caught(row(tables_.customers, 7).deliveries, 1, "Condition 11 ");
  expect_caught(row(tables_.customers, 7).ytd_payment, 1, "Condition 12 ");
  expect_caught(row(tables_.stock, 7).ytd, 1, "stock of item 8 ");

  expect_missed(tables_.new_orders, numbered_key(3, 2999), "Condition 3 ");
  expect_missed(tables_.warehouses, 0, "WAREHOUSE has 0 rows, not 1.");
  expect_missed(tables_.districts, 3, "DISTRICT has 9 rows, not 10.");
  expect_missed(tables_.customers, 7, "CUSTOMER has 29999 rows, not 30000.");
  expect_missed(tables_.stock, 7, "STOCK has 99999 rows, not 100000.");
}

TEST_F(TpccTest, AnOrderIsPricedTakenFromStockAndShownAsTheCustomersLast) {
  row(tables_.items, item_key(7)).price = 10'00;
  row(tables_.stock, stock_key(1, 7)).quantity = 15;
  row(tables_.warehouses, 0).tax = 1000;
  row(tables_.districts, 1).tax = 500;
  row(tables_.customer_profiles, customer_key(1, 9)).discount = 2000;
  ASSERT_EQ(
      caller_.call(kNewOrder, NewOrder{1, 2, 9}, NewOrder::Line{7, 1, 5}, NewOrder::Line{7, 1, 1}),
      kCommitted);
  EXPECT_EQ(caller_.result<NewOrderResult>().order, 3001U);
  EXPECT_EQ(caller_.result<NewOrderResult>().total, 55'20U);  // 60 x 0.8 x 1.15
  EXPECT_EQ(caller_.result<NewOrderResult::Line>(sizeof(NewOrderResult)).stock_quantity, 10);
  EXPECT_EQ(row(tables_.stock, stock_key(1, 7)).quantity, 100U);

  EXPECT_EQ(caller_.call(kNewOrder, NewOrder{1, 2, 9}, NewOrder::Line{7, 1, 5},
                         NewOrder::Line{kItems + 1, 1, 1}),
            kRolledBack);
  ASSERT_EQ(caller_.call(kOrderStatus, OrderStatus{{1, 2, 9, {}}}), kCommitted);
  EXPECT_EQ(caller_.result<OrderStatusResult>().order, 3001U);
  EXPECT_EQ(caller_.last.result_bytes,
            sizeof(OrderStatusResult) + 2 * sizeof(OrderStatusResult::Line));
}

TEST_F(TpccTest, AnOrderReadsTheStocksDataEvenOfAnItemThatIsNotOriginal) {
  row(tables_.items, item_key(7)).data = {'p', 'l', 'a', 'i', 'n'};
  reinterpret_cast<engine::Record*>(&row(tables_.stock_data, stock_key(1, 7)))[-1].word &=
      ~engine::kPresent;
  EXPECT_EQ(caller_.call(kNewOrder, NewOrder{1, 2, 9}, NewOrder::Line{7, 1, 5}), kRolledBack);
}

TEST_F(TpccTest, APaymentByNameGoesToTheMiddleNamesake) {
  for (std::uint32_t name = 0; name < kLastNames; name += 37) {
    std::set<std::pair<std::string_view, std::uint32_t>> namesakes;
    for (std::uint32_t id = 1; id <= kCustomers; ++id) {
      const CustomerProfile& profile = row(tables_.customer_profiles, customer_key(0, id));
      if (profile.last_name == last_name(name)) namesakes.emplace(view(profile.first_name), id);
    }
    ASSERT_EQ(caller_.call(kPayment, Payment{5'00, 1, 1, {1, 1, 0, last_name(name)}}), kCommitted);
    EXPECT_EQ(caller_.result<PaymentResult>().customer,
              std::next(namesakes.begin(), (std::ssize(namesakes) - 1) / 2)->second);
    EXPECT_EQ(caller_.result<PaymentResult>().balance, -15'00);
  }
}

TEST_F(TpccTest, DeliveryTakesTheOldestOrdersUntilNoneIsLeft) {
  for (std::uint32_t order = kLoadedDeliveries + 1; order <= kLoadedOrders + 1; ++order) {
    ASSERT_EQ(caller_.call(kDelivery, Delivery{1, 4}), kCommitted);
    ASSERT_EQ(caller_.result<DeliveryResult>().orders[9], order <= kLoadedOrders ? order : 0);
  }
  EXPECT_EQ(violations(), "");
}

TEST_F(TpccTest, StockLevelCountsDistinctLowItemsOfTheLastTwentyOrders) {
  for (std::uint32_t item = 1; item <= 21; ++item) {
    row(tables_.stock, stock_key(1, item)).quantity = item <= 5 ? 13 : 50;
    const NewOrder::Line line{item, 1, 1};
    ASSERT_EQ(caller_.call(kNewOrder, NewOrder{1, 1, 1}, line, line), kCommitted);
  }
  ASSERT_EQ(caller_.call(kStockLevel, StockLevel{1, 1, 12}), kCommitted);
  EXPECT_EQ(caller_.result<StockLevelResult>().low_stock, 4U);
}

TEST_F(TpccTest, TheMixAndTheRollbacksAreThoseOfTheSpecification) {
  auto counts = caller_.call_generated(*make_workload(R"({"name": "tpcc"})")->generator(0), 40'000);
  const auto percent = [&](Type type, Outcome outcome) { return counts[{type, outcome}] / 400.0; };
  EXPECT_NEAR(percent(kNewOrder, kCommitted), 44.55, 0.8);
  EXPECT_NEAR(percent(kNewOrder, kRolledBack), 0.45, 0.1);
  EXPECT_NEAR(percent(kPayment, kCommitted), 43, 0.8);
  for (const Type type : {kOrderStatus, kDelivery, kStockLevel}) {
    EXPECT_NEAR(percent(type, kCommitted), 4, 0.3);
  }
}

}  // namespace
}  // namespace txtriage::tpcc
