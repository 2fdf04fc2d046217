// The arguments and results of YCSB's procedures.
#pragma once

#include <cstdint>

namespace txtriage::ycsb {

/// `record` is a number, or an age where the distribution favours new records. A read of one field
/// is followed by a byte that names it.
struct Read {
  std::uint32_t record;
};

/// Followed by the field's new value, or by the whole row's.
struct Update {
  std::uint32_t record;
  std::uint32_t field;
};

/// Followed by the row. The server numbers it, so that any number of clients can insert.
struct Insert {
  std::uint32_t partition;
};

/// The result is the rows. If more are wanted than fit, it is a page of them and then the 8-byte
/// key of the next. A call that is followed by such a key starts there, and not at `record`.
struct Scan {
  std::uint32_t record;
  std::uint16_t count;
  std::uint16_t field;
};

}  // namespace txtriage::ycsb
