// Rebuilds a database from its newest checkpoint and the log after it.
#pragma once

#include <cstdint>
#include <optional>

#include "netsilo/engine/log/directory.h"
#include "netsilo/engine/log/receipts.h"
#include "netsilo/engine/storage/store.h"

namespace txtriage::engine {

struct Recovered {
  FrameWriter segment;  ///< The last one, without its torn tail.
  std::uint64_t checkpoint_bytes;
  std::uint64_t log_bytes;
};

/// Returns nothing if the directory holds no database yet. Throws std::runtime_error, before it has
/// changed any file, if something that was acknowledged may be missing. All that it recovers is
/// durable when it returns.
std::optional<Recovered> recover(Directory& directory, Storage& storage, Heap& heap,
                                 Receipts& receipts, const DatabaseOptions& options);

}  // namespace txtriage::engine
