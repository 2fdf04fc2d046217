// The five transactions, after clauses 2.4.2 to 2.8.2. Where a row that must exist is missing, the
// transaction has already lost a conflict or met a limit, and the engine reports that instead.
#include <algorithm>
#include <charconv>
#include <cstring>
#include <ctime>
#include <functional>
#include <optional>

#include "workloads/tpcc/tables.h"

namespace txtriage::tpcc {
namespace {

constexpr std::uint32_t kStockLevelOrders = 20;
constexpr std::uint32_t kMaxPayment = 9999'99;

std::uint32_t today() { return static_cast<std::uint32_t>(std::time(nullptr)); }

bool within(std::uint32_t id, std::uint32_t count) { return id >= 1 && id <= count; }

bool exists(const Tables& tables, std::uint32_t warehouse, std::uint32_t district = 1) {
  return within(warehouse, tables.warehouse_count) && within(district, kDistricts);
}

bool is_original(const Text<50>& data) {
  return std::string_view(data.data(), data.size()).find(kOriginal) != std::string_view::npos;
}

// ---- Choosing a customer ----

bool is_valid(const Tables& tables, const CustomerChoice& choice) {
  return exists(tables, choice.warehouse, choice.district) && choice.id <= kCustomers;
}

// Of the customers with the last name, the middle one by first name.
std::optional<Key> find_customer(const Tables& tables, Transaction& transaction,
                                 const CustomerChoice& choice) {
  const Key district = district_key(choice.warehouse, choice.district);
  if (choice.id != 0) return customer_key(district, choice.id);

  struct Namesake {
    Text<16> first_name;
    Key key;
  };
  std::array<Namesake, kCustomers> namesakes;
  std::size_t count = 0;
  transaction.scan(tables.customers_by_name, customers_named(district, choice.last_name),
                   [&](Key key, const CustomerProfile& profile) {
                     if (profile.last_name != choice.last_name) return true;
                     transaction.prefetch(tables.customers, key);
                     namesakes[count++] = {profile.first_name, key};
                     return true;
                   });
  if (count == 0) return std::nullopt;
  Namesake* middle = &namesakes[(count - 1) / 2];
  std::ranges::nth_element(namesakes.data(), middle, namesakes.data() + count, {},
                           &Namesake::first_name);
  return middle->key;
}

void prefetch_customer(const Tables& tables, const Transaction& transaction, Key key) {
  transaction.prefetch(tables.customers, key);
  transaction.prefetch(tables.customer_profiles, key);
}

// ---- New-Order ----

NewOrder::Line line_at(Bytes lines, std::size_t index) {
  NewOrder::Line line;
  std::memcpy(&line, &lines[index * sizeof line], sizeof line);
  return line;
}

std::size_t line_count(Bytes lines) { return lines.size() / sizeof(NewOrder::Line); }

bool is_valid(const Tables& tables, const NewOrder& call, Bytes lines) {
  bool valid = exists(tables, call.warehouse, call.district) && within(call.customer, kCustomers) &&
               !lines.empty() && lines.size() % sizeof(NewOrder::Line) == 0;
  for (std::size_t i = 0; i < line_count(lines); ++i) {
    const NewOrder::Line line = line_at(lines, i);
    valid &= exists(tables, line.supply_warehouse) && within(line.quantity, kMaxQuantity);
  }
  return valid;
}

// Returns nothing if there is no such item.
std::optional<NewOrderResult::Line> add_line(const Tables& tables, Transaction& transaction,
                                             const NewOrder& call, const NewOrder::Line& line,
                                             Key key) {
  const Item* item = transaction.get(tables.items, item_key(line.item));
  if (item == nullptr) return std::nullopt;
  const Key supply = stock_key(line.supply_warehouse, line.item);
  Stock* stock = transaction.update(tables.stock, supply);
  const Text<24>* info = transaction.get(tables.stock_info, stock_info_key(supply, call.district));
  const Text<50>* data = transaction.get(tables.stock_data, supply);
  OrderLine* row = transaction.insert(tables.order_lines, key);
  if (stock == nullptr || data == nullptr || row == nullptr) return std::nullopt;

  if (stock->quantity < line.quantity + 10U) stock->quantity += 91;
  stock->quantity -= line.quantity;
  stock->ytd += line.quantity;
  stock->orders += 1;
  stock->remote_orders += line.supply_warehouse != call.warehouse ? 1 : 0;
  *row = {line.item, line.quantity * item->price, 0, line.supply_warehouse, line.quantity, *info};
  const bool brand = is_original(*data) && is_original(item->data);
  return NewOrderResult::Line{row->amount, static_cast<std::uint8_t>(stock->quantity),
                              brand ? 'B' : 'G'};
}

Outcome new_order(const Tables& tables, Transaction& transaction, const NewOrder& call, Bytes lines,
                  Reply& reply) {
  if (!is_valid(tables, call, lines)) return Outcome::kBadCall;
  const Key home = district_key(call.warehouse, call.district);
  const Warehouse* warehouse = transaction.get(tables.warehouses, warehouse_key(call.warehouse));
  District* district = transaction.update(tables.districts, home);
  const CustomerProfile* customer =
      transaction.get(tables.customer_profiles, customer_key(home, call.customer));
  if (warehouse == nullptr || district == nullptr) return Outcome::kRolledBack;

  const Key key = numbered_key(home, district->next_order++);
  const auto count = static_cast<std::uint8_t>(line_count(lines));
  Order* order = transaction.insert(tables.orders, key);
  if (order == nullptr || !transaction.insert(tables.new_orders, key)) return Outcome::kRolledBack;
  *order = {today(), call.customer, 0, count, true};

  std::array<NewOrderResult::Line, kMaxLines> results;
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const NewOrder::Line line = line_at(lines, i);
    const auto result = add_line(tables, transaction, call, line, line_key(key, i + 1));
    if (!result) return Outcome::kRolledBack;
    results[i] = *result;
    sum += result->amount;
    order->all_local &= line.supply_warehouse == call.warehouse;
  }

  const std::uint64_t total = sum * (kRateScale - customer->discount) *
                              (kRateScale + warehouse->tax + district->tax) / kRateScale /
                              kRateScale;
  reply.add(NewOrderResult{number_of(key), static_cast<std::uint32_t>(total), order->entry_date,
                           warehouse->tax, district->tax, customer->discount, count});
  reply.add_bytes(std::as_bytes(std::span(results).first(count)));
  return Outcome::kCommitted;
}

void prefetch_new_order(const Tables& tables, const Transaction& transaction, const NewOrder& call,
                        Bytes lines) {
  transaction.prefetch(tables.customer_profiles,
                       customer_key(district_key(call.warehouse, call.district), call.customer));
  for (std::size_t i = 0; i < line_count(lines); ++i) {
    const NewOrder::Line line = line_at(lines, i);
    const Key supply = stock_key(line.supply_warehouse, line.item);
    transaction.prefetch(tables.items, item_key(line.item));
    transaction.prefetch(tables.stock, supply);
    transaction.prefetch(tables.stock_info, stock_info_key(supply, call.district));
    transaction.prefetch(tables.stock_data, supply);
  }
}

// ---- Payment ----

// Shifts the customer's data to the right, and puts the payment in front.
void note_bad_credit(Text<500>& data, std::uint32_t customer, const Payment& call) {
  std::array<char, 6 * 11> note;
  char* end = note.data();
  for (const std::uint32_t number : std::initializer_list<std::uint32_t>{
           customer, call.customer.district, call.customer.warehouse, call.district, call.warehouse,
           call.amount}) {
    end = std::to_chars(end, end + 10, number).ptr;
    *end++ = ' ';
  }
  std::shift_right(data.begin(), data.end(), end - note.data());
  std::copy(note.data(), end, data.begin());
}

Text<24> history_data(const Warehouse& warehouse, const District& district) {
  Text<24> data{};
  char* end = std::ranges::copy(view(warehouse.name), data.data()).out;
  std::ranges::copy(view(district.name), std::fill_n(end, 4, ' '));
  return data;
}

Outcome payment(const Tables& tables, Transaction& transaction, const Payment& call, Reply& reply) {
  if (!exists(tables, call.warehouse, call.district) || !is_valid(tables, call.customer) ||
      !within(call.amount, kMaxPayment)) {
    return Outcome::kBadCall;
  }
  const std::optional<Key> key = find_customer(tables, transaction, call.customer);
  if (!key) return Outcome::kRolledBack;
  const Key home = district_key(call.warehouse, call.district);
  Warehouse* warehouse = transaction.update(tables.warehouses, warehouse_key(call.warehouse));
  District* district = transaction.update(tables.districts, home);
  Customer* customer = transaction.update(tables.customers, *key);
  if (warehouse == nullptr || district == nullptr || customer == nullptr)
    return Outcome::kRolledBack;

  warehouse->ytd += call.amount;
  district->ytd += call.amount;
  customer->balance -= call.amount;
  customer->ytd_payment += call.amount;
  customer->payments += 1;

  const auto id = static_cast<std::uint32_t>(*key % kCustomers + 1);
  const CustomerProfile& profile = *transaction.get(tables.customer_profiles, *key);
  if (view(profile.credit) == "BC") {
    Text<500>* data = transaction.update(tables.customer_data, *key);
    if (data == nullptr) return Outcome::kRolledBack;
    note_bad_credit(*data, id, call);
  }

  History* history =
      transaction.insert(tables.history, numbered_key(home, district->next_history++));
  if (history == nullptr) return Outcome::kRolledBack;
  *history = {static_cast<std::uint32_t>(*key), today(), call.amount,
              history_data(*warehouse, *district)};
  reply.add(PaymentResult{customer->balance, profile.credit_limit, history->date, id,
                          profile.discount, profile.credit, profile.first_name, profile.last_name});
  return Outcome::kCommitted;
}

template <class Call>
void prefetch_chosen(const Tables& tables, const Transaction& transaction, const Call& call) {
  const CustomerChoice& choice = call.customer;
  if (choice.id == 0) return;
  prefetch_customer(tables, transaction,
                    customer_key(district_key(choice.warehouse, choice.district), choice.id));
}

// ---- Order-Status ----

Outcome order_status(const Tables& tables, Transaction& transaction, const OrderStatus& call,
                     Reply& reply) {
  if (!is_valid(tables, call.customer)) return Outcome::kBadCall;
  const std::optional<Key> key = find_customer(tables, transaction, call.customer);
  const Customer* customer = key ? transaction.get(tables.customers, *key) : nullptr;
  if (customer == nullptr) return Outcome::kRolledBack;

  std::optional<Key> last;
  transaction.scan(tables.orders_by_customer, orders_of(*key), [&](Key found, const Order& order) {
    last = found;
    reply.add(OrderStatusResult{customer->balance, number_of(found), order.entry_date,
                                order.customer, order.carrier, order.line_count});
    return false;
  });
  if (!last) return Outcome::kRolledBack;
  transaction.scan(tables.order_lines, lines_of(*last, *last), [&](Key, const OrderLine& line) {
    reply.add(OrderStatusResult::Line{line.item, line.amount, line.quantity,
                                      line.supply_warehouse != call.customer.warehouse,
                                      line.delivery_date != 0});
    return true;
  });
  return Outcome::kCommitted;
}

// ---- Delivery ----

// Returns the order's number, 0 if none is waiting, or nothing if a row is missing.
std::optional<std::uint32_t> deliver_oldest(const Tables& tables, Transaction& transaction,
                                            Key district, std::uint8_t carrier) {
  std::uint32_t* next = transaction.update(tables.next_deliveries, district);
  if (next == nullptr) return std::nullopt;
  std::optional<Key> key;
  transaction.scan(tables.new_orders,
                   {numbered_key(district, *next), numbered_key(district, UINT32_MAX)},
                   [&](Key oldest, const UndeliveredOrder&) {
                     key = oldest;
                     return false;
                   });
  if (!key) return 0;
  *next = number_of(*key) + 1;

  Order* order = transaction.erase(tables.new_orders, *key)
                     ? transaction.update(tables.orders, *key)
                     : nullptr;
  if (order == nullptr) return std::nullopt;
  order->carrier = carrier;
  const Key buyer = customer_key(district, order->customer);
  transaction.prefetch(tables.customers, buyer);

  std::int64_t total = 0;
  const std::uint32_t date = today();
  for (std::uint32_t number = 1; number <= order->line_count; ++number) {
    OrderLine* line = transaction.update(tables.order_lines, line_key(*key, number));
    if (line == nullptr) return std::nullopt;
    line->delivery_date = date;
    total += line->amount;
  }
  Customer* customer = transaction.update(tables.customers, buyer);
  if (customer == nullptr) return std::nullopt;
  customer->balance += total;
  customer->deliveries += 1;
  return number_of(*key);
}

Outcome delivery(const Tables& tables, Transaction& transaction, const Delivery& call,
                 Reply& reply) {
  if (!exists(tables, call.warehouse) || !within(call.carrier, kCarriers)) return Outcome::kBadCall;
  DeliveryResult result;
  for (std::uint32_t district = 1; district <= kDistricts; ++district) {
    const auto order = deliver_oldest(tables, transaction, district_key(call.warehouse, district),
                                      static_cast<std::uint8_t>(call.carrier));
    if (!order) return Outcome::kRolledBack;
    result.orders[district - 1] = *order;
  }
  reply.add(result);
  return Outcome::kCommitted;
}

// ---- Stock-Level ----

Outcome stock_level(const Tables& tables, Transaction& transaction, const StockLevel& call,
                    Reply& reply) {
  if (!exists(tables, call.warehouse, call.district)) return Outcome::kBadCall;
  const Key home = district_key(call.warehouse, call.district);
  const District* district = transaction.get(tables.districts, home);
  if (district == nullptr) return Outcome::kRolledBack;

  std::array<std::uint32_t, std::size_t{kStockLevelOrders} * kMaxLines> items;
  std::size_t count = 0;
  const Key next = numbered_key(home, district->next_order);
  transaction.scan(tables.order_lines, lines_of(next - kStockLevelOrders, next - 1),
                   [&](Key, const OrderLine& line) {
                     transaction.prefetch(tables.stock, stock_key(call.warehouse, line.item));
                     items[count++] = line.item;
                     return count < items.size();
                   });

  std::size_t low = 0;
  for (const std::uint32_t item : std::span(items).first(count)) {
    const Stock* stock = transaction.get(tables.stock, stock_key(call.warehouse, item));
    if (stock == nullptr) return Outcome::kRolledBack;
    if (stock->quantity < call.threshold) items[low++] = item;
  }
  std::sort(items.data(), items.data() + low);
  const auto distinct = std::unique(items.data(), items.data() + low) - items.data();
  reply.add(StockLevelResult{static_cast<std::uint32_t>(distinct)});
  return Outcome::kCommitted;
}

}  // namespace

// The three rare types share a queue, or each would wait long for its batch to fill.
void declare_procedures(const Tables& tables, Schema& schema, bool snapshots) {
  const auto on_tables = [&](auto function) {
    return std::bind_front(function, std::cref(tables));
  };
  schema.procedure<NewOrder>({.name = "new_order",
                              .result_bytes = kBytesWithLines<NewOrderResult>,
                              .tail_bytes = kMaxLines * sizeof(NewOrder::Line)},
                             on_tables(new_order), on_tables(prefetch_new_order));
  schema.procedure<Payment>({.name = "payment", .result_bytes = sizeof(PaymentResult), .group = 1},
                            on_tables(payment), on_tables(prefetch_chosen<Payment>));
  schema.procedure<OrderStatus>({.name = "order_status",
                                 .result_bytes = kBytesWithLines<OrderStatusResult>,
                                 .group = 2,
                                 .priority = 2,
                                 .snapshot = snapshots},
                                on_tables(order_status), on_tables(prefetch_chosen<OrderStatus>));
  schema.procedure<Delivery>(
      {.name = "delivery", .result_bytes = sizeof(DeliveryResult), .group = 2},
      on_tables(delivery));
  schema.procedure<StockLevel>({.name = "stock_level",
                                .result_bytes = sizeof(StockLevelResult),
                                .group = 2,
                                .priority = 1,
                                .snapshot = snapshots},
                               on_tables(stock_level));
}

}  // namespace txtriage::tpcc
