// Writes all rows to a file while transactions go on.
#pragma once

#include <atomic>

#include "netsilo/engine/log/frames.h"
#include "netsilo/engine/log/receipts.h"
#include "netsilo/engine/storage/store.h"

namespace txtriage::engine {

/// The rows are from different moments, so the file alone is no consistent state. Replaying the
/// segments from its number on makes it one, provided that they reach the epoch it ended in.
///
/// `receipts` are those of the segments before. Returns false if `stop` cut it short.
bool write_checkpoint(FrameWriter& file, Storage& storage, unsigned participant,
                      const Receipts& receipts, const std::atomic<bool>& stop);

}  // namespace txtriage::engine
