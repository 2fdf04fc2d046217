// The input of each transaction, after clauses 2.4.1 to 2.8.1.
#include <cstring>

#include "workloads/tpcc/nurand.h"
#include "workloads/tpcc/tables.h"

namespace txtriage::tpcc {
namespace {

class Terminal {
 public:
  Terminal(std::uint32_t warehouses, Random& random, std::span<std::byte> arguments)
      : warehouses_(warehouses),
        random_(random),
        arguments_(arguments),
        home_(between<std::uint16_t>(1, warehouses)) {}

  GeneratedCall new_order() {
    GeneratedCall call = encode(kNewOrder, NewOrder{home_, district(), random_customer(random_)});
    const std::uint32_t count = random_.between(kMinLines, kMaxLines);
    const bool rolls_back = random_.percent(1);
    for (std::uint32_t number = 1; number <= count; ++number) {
      const NewOrder::Line line{rolls_back && number == count ? kItems + 1 : random_item(random_),
                                random_.percent(1) ? remote_warehouse() : home_,
                                between<std::uint8_t>(1, kMaxQuantity)};
      std::memcpy(&arguments_[call.argument_bytes], &line, sizeof line);
      call.argument_bytes += sizeof line;
    }
    return call;
  }

  GeneratedCall payment() {
    Payment call{random_.between(100, 500'000), home_, district(), {}};
    const bool remote = random_.percent(15);
    const std::uint16_t warehouse = remote ? remote_warehouse() : home_;
    call.customer = customer(warehouse, remote ? district() : call.district);
    return encode(kPayment, call);
  }

  GeneratedCall order_status() {
    return encode(kOrderStatus, OrderStatus{customer(home_, district())});
  }

  GeneratedCall delivery() {
    return encode(kDelivery, Delivery{home_, between<std::uint16_t>(1, kCarriers)});
  }

  GeneratedCall stock_level() {
    return encode(kStockLevel, StockLevel{home_, between<std::uint8_t>(1, kDistricts),
                                          between<std::uint8_t>(10, 20)});
  }

 private:
  template <class Arguments>
  GeneratedCall encode(Type type, const Arguments& fields) {
    return encode_call(type, home_ - 1U, fields, arguments_);
  }

  template <class Integer>
  Integer between(std::uint32_t low, std::uint32_t high) {
    return static_cast<Integer>(random_.between(low, high));
  }

  std::uint16_t district() { return between<std::uint16_t>(1, kDistricts); }

  std::uint16_t remote_warehouse() {
    if (warehouses_ == 1) return home_;
    const auto other = between<std::uint16_t>(1, warehouses_ - 1);
    return other < home_ ? other : other + 1;
  }

  CustomerChoice customer(std::uint16_t warehouse, std::uint16_t in_district) {
    if (random_.percent(40)) return {warehouse, in_district, random_customer(random_), {}};
    return {warehouse, in_district, 0, random_last_name(random_, kRunNameConstant)};
  }

  const std::uint32_t warehouses_;
  Random& random_;
  const std::span<std::byte> arguments_;
  const std::uint16_t home_;
};

}  // namespace

GeneratedCall generate(std::uint32_t warehouses, Random& random, std::span<std::byte> arguments) {
  Terminal terminal(warehouses, random, arguments);
  const std::uint32_t card = random.below(100);
  if (card < 45) return terminal.new_order();
  if (card < 45 + 43) return terminal.payment();
  if (card < 45 + 43 + 4) return terminal.order_status();
  if (card < 45 + 43 + 4 + 4) return terminal.delivery();
  return terminal.stock_level();
}

}  // namespace txtriage::tpcc
