#include "workloads/tpcc/tables.h"

#include <bit>

namespace txtriage::tpcc {
namespace {

constexpr unsigned kCustomerBits = 12;
static_assert(kCustomers < 1 << kCustomerBits);

template <class Row>
Table<Row> dense(Schema& schema, const char* name, std::uint64_t capacity) {
  return schema.table<Row>({.name = name, .layout = Layout::kDense, .capacity = capacity});
}

template <class Row>
Table<Row> constant(Schema& schema, const char* name, std::uint64_t capacity) {
  return schema.table<Row>(
      {.name = name, .layout = Layout::kDense, .capacity = capacity, .constant = true});
}

template <class Row>
Table<Row> ordered(Schema& schema, const char* name) {
  return schema.table<Row>({.name = name, .layout = Layout::kOrdered});
}

Key name_index_key(Key customer, const CustomerProfile& profile) {
  return customers_named(customer / kCustomers, profile.last_name).first | customer % kCustomers;
}

Key customer_index_key(Key key, const Order& order) {
  return orders_of(customer_key(district_of(key), order.customer)).first | number_of(key);
}

}  // namespace

Range customers_named(Key district, const Text<16>& last_name) {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(last_name);
  const auto hash = static_cast<std::uint32_t>(scramble(scramble(halves[0]) + halves[1]));
  const Key first = numbered_key(district, hash) << kCustomerBits;
  return {first, first + kCustomers};
}

Tables::Tables(Schema& schema, std::uint32_t count)
    : warehouse_count(count),
      warehouses(dense<Warehouse>(schema, "warehouse", count)),
      districts(dense<District>(schema, "district", Key{count} * kDistricts)),
      customers(dense<Customer>(schema, "customer", Key{count} * kDistricts * kCustomers)),
      customer_profiles(constant<CustomerProfile>(schema, "customer_profile",
                                                  Key{count} * kDistricts * kCustomers)),
      customer_data(
          dense<Text<500>>(schema, "customer_data", Key{count} * kDistricts * kCustomers)),
      history(ordered<History>(schema, "history")),
      orders(ordered<Order>(schema, "order")),
      new_orders(ordered<UndeliveredOrder>(schema, "new_order")),
      order_lines(ordered<OrderLine>(schema, "order_line")),
      items(constant<Item>(schema, "item", kItems)),
      stock(dense<Stock>(schema, "stock", Key{count} * kItems)),
      stock_info(constant<Text<24>>(schema, "stock_info", Key{count} * kItems * kDistricts)),
      stock_data(constant<Text<50>>(schema, "stock_data", Key{count} * kItems)),
      next_deliveries(dense<std::uint32_t>(schema, "next_delivery", Key{count} * kDistricts)),
      customers_by_name(schema.index(customer_profiles, "customer_by_name", &name_index_key)),
      orders_by_customer(schema.index(orders, "order_by_customer", &customer_index_key)) {}

}  // namespace txtriage::tpcc
