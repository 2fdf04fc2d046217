#include "workloads/ycsb/settings.h"

#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

#include "workloads/json_options.h"

namespace txtriage::ycsb {
namespace {

constexpr std::uint32_t kMaxRecords = 2'000'000'000;
constexpr std::size_t kMaxValueBytes = engine::kMaxArgumentBytes - 8;
constexpr double kMaxWeight = 1e6;

std::array<double, kOperations> read_shares(Options& options) {
  std::array<double, kOperations> shares = {0.8, 0.2};
  for (std::size_t i = 0; i < kOperations; ++i) {
    shares[i] = options.number(kOperationNames[i], shares[i], 0, kMaxWeight);
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (total == 0) throw std::runtime_error("YCSB needs an operation with a proportion above 0.");
  for (double& share : shares) share /= total;
  return shares;
}

KeySettings read_keys(Options& options, std::uint32_t records) {
  KeySettings keys;
  keys.distribution = static_cast<Distribution>(options.choice(
      "distribution", {"uniform", "zipfian", "latest", "hotspot", "sequential", "exponential"}));
  const std::uint32_t first = options.integer("first_record", 0, 0, records - 1);
  const std::uint32_t count = options.integer("used_records", records - first, 1, records - first);
  // As in YCSB, ages count back from the newest of all records.
  keys.first = keys.by_age() ? 0 : first;
  keys.count = keys.by_age() ? records : count;
  keys.hot_data = options.number("hot_data", 0.2, 0, 1);
  keys.hot_operations = options.number("hot_operations", 0.8, 0, 1);
  // So many percent of the calls go to this fraction of the records.
  const double percentile = options.number("exponential_percentile", 95, 0.001, 99.999);
  const double fraction = options.number("exponential_fraction", 0.8571428571, 1e-9, 1000);
  keys.mean_age = records * fraction / -std::log1p(-percentile / 100);
  return keys;
}

// By default, the fastest that the mix allows.
Layout read_layout(Options& options, const std::array<double, kOperations>& shares) {
  const Layout fastest = shares[kScan] > 0     ? Layout::kOrdered
                         : shares[kInsert] > 0 ? Layout::kHash
                                               : Layout::kDense;
  const std::size_t choice = options.choice("index", {"auto", "dense", "hash", "ordered"});
  const Layout layout = choice == 0 ? fastest : static_cast<Layout>(choice - 1);
  if (layout < fastest) {
    throw OptionError(
        {"index"},
        R"(YCSB's "index" must be "ordered" for scans, and cannot be "dense" for inserts.)");
  }
  return layout;
}

}  // namespace

Settings::Settings(Options& options)
    : records(options.integer("records", 1'000'000, 1, kMaxRecords)),
      partitions(options.integer("partitions", 1, 1, std::min(records, kMaxPartitions))),
      fields(options.integer("fields", 1, 1, 255)),
      field_bytes(options.integer("field_bytes", 100, 1, engine::kMaxRowBytes)),
      read_all_fields(options.flag("read_all_fields", true) || fields == 1),
      write_all_fields(options.flag("write_all_fields", false) || fields == 1),
      shares(read_shares(options)),
      keys(read_keys(options, records)),
      min_scan(options.integer("min_scan", 1, 1, Transaction::kMaxReads / 2)),
      max_scan(options.integer("max_scan", std::max(min_scan, 100U), min_scan,
                               Transaction::kMaxReads / 2)),
      zipfian_scans(options.choice("scan_distribution", {"uniform", "zipfian"}) == 1),
      hashed_order(options.choice("order", {"hashed", "ordered"}) == 0),
      layout(read_layout(options, shares)) {
  const bool updates = shares[kUpdate] > 0 || shares[kReadModifyWrite] > 0;
  const std::size_t sent_bytes = shares[kInsert] > 0 ? row_bytes() : updates ? written_bytes() : 0;
  if (sent_bytes > kMaxValueBytes) {
    throw std::runtime_error("A write of " + std::to_string(sent_bytes) +
                             " bytes does not fit a request, whose limit is " +
                             std::to_string(kMaxValueBytes) +
                             ". Lower field_bytes or fields (YCSB's fieldlength and fieldcount).");
  }
  if (shares[kScan] > 0 && scans_in_pages() && options.text("args", "real") == "seed") {
    throw OptionError({"max_scan", "args"},
                      "A scan of " + std::to_string(max_scan) +
                          " records goes in pages, and a seed cannot name the next one. Use "
                          "real arguments, or set max_scan (YCSB's maxscanlength) to at most " +
                          std::to_string(kMaxResultBytes / read_bytes()) + ".");
  }
}

}  // namespace txtriage::ycsb
