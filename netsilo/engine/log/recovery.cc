#include "netsilo/engine/log/recovery.h"

#include <fcntl.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace txtriage::engine {
namespace {

// Leaves room to count on from any epoch that is accepted.
constexpr Epoch kMaxEpoch = epoch_of(UINT64_MAX) - (Epoch{1} << 32);

/// Workers' groups are interleaved in no particular order, so each row keeps its highest TID.
class Replay {
 public:
  Replay(Storage& storage, Heap& heap, Receipts& receipts)
      : storage_(storage), heap_(heap), receipts_(receipts) {}

  void apply(const FrameReader& file, const Frame& frame) {
    try {
      if (frame.header.epoch > kMaxEpoch) throw Damage("an epoch is impossible");
      for (Reader groups(frame.payload); !groups.done();) {
        apply_group(Group::take(groups), frame.header.epoch);
      }
    } catch (const Damage& damage) {
      file.throw_damaged(std::string("in the frame that ends there, ") + damage.what());
    }
    last_epoch_ = std::max(last_epoch_, frame.header.epoch);
  }

  void finish() {
    storage_.epochs.resume_after(last_epoch_);
    for (const auto& [store, key] : erased_) store->unlink_if_absent(key, last_epoch_ + 1, heap_);
    heap_.collect(UINT64_MAX);  // No other thread has started.
    receipts_.forget_erased();
  }

 private:
  void apply_group(const Group& group, Epoch frame_epoch) {
    if (group.tid != tid_of(group.tid) || epoch_of(group.tid) > frame_epoch) {
      throw Damage("a transaction's id is impossible");
    }
    for (Reader rows(group.rows); !rows.done();) apply_row(rows, group.tid);
    receipts_.apply(group.receipt);
  }

  void apply_row(Reader& rows, Word tid) {
    const auto header = rows.take<RowHeader>();
    const Key key = header.key;
    if (header.table >= storage_.stores.size()) throw Damage("a row names no table");
    Store& store = storage_.stores[header.table];
    if (store.layout == Layout::kDense && key >= store.capacity) throw Damage("a key is too large");
    const Bytes row = rows.take_bytes(header.present != 0 ? store.row_bytes : 0);

    Record* record = store.find_or_add(key, finger_, no_scans_, heap_);
    if (record == nullptr) storage_.arena.throw_exhausted();
    if (tid < tid_of(record->word.load())) return;
    std::copy(row.begin(), row.end(), record->row());
    record->word.store(header.present != 0 ? tid | kPresent : tid, std::memory_order_relaxed);
    if (header.present == 0) erased_.emplace_back(&store, key);
  }

  Storage& storage_;
  Heap& heap_;
  Receipts& receipts_;
  Finger finger_;
  LeafSet no_scans_;
  std::vector<std::pair<Store*, Key>> erased_;
  Epoch last_epoch_ = 0;
};

[[noreturn]] void throw_missing(const std::filesystem::path& path) {
  throw std::runtime_error(path.string() +
                           " is missing. Restore the directory from a copy, or "
                           "empty it to start a new database.");
}

// A server that died during its first load leaves at most one segment, with no frame.
void require_unused(const Directory& directory, const std::vector<std::uint64_t>& segments) {
  const bool has_frames =
      !segments.empty() &&
      (segments.back() > 1 || !FrameReader(directory.path_of(FileKind::kSegment, 1)).at_end());
  if (has_frames || directory.acknowledged() != LogPosition{}) {
    throw_missing(
        directory.path_of(FileKind::kCheckpoint, segments.empty() ? 1 : segments.front()));
  }
}

std::uint64_t replay_checkpoint(Directory& directory, std::uint64_t number, Replay& replay) {
  FrameReader file(directory.path_of(FileKind::kCheckpoint, number));
  directory.admit(file, number);
  while (const std::optional<Frame> frame = file.next()) {
    replay.apply(file, *frame);
    if (frame->header.ends_checkpoint != 0 && file.at_end()) return file.offset();
  }
  file.throw_damaged(file.at_end() ? "its end is missing" : "a frame fails its checksum");
}

// A frame is written only after the one before it is synced, so a crash can tear only the last.
void require_at_most_torn(const Directory& directory, const FrameReader& file, bool last) {
  if (!file.at_end() && (!last || file.has_later_frame())) {
    file.throw_damaged("a frame fails its checksum, and the log goes on after it");
  }
  const LogPosition acknowledged = directory.acknowledged();
  if (last && LogPosition{file.header().number, file.offset()} < acknowledged) {
    if (acknowledged.segment > file.header().number) {
      throw_missing(directory.path_of(FileKind::kSegment, file.header().number + 1));
    }
    file.throw_damaged("it was acknowledged up to byte " + std::to_string(acknowledged.offset) +
                       " (to give up those transactions, remove " + directory.mark_path().string() +
                       ")");
  }
}

}  // namespace

std::optional<Recovered> recover(Directory& directory, Storage& storage, Heap& heap,
                                 Receipts& receipts) {
  const std::vector<std::uint64_t> checkpoints = directory.list(FileKind::kCheckpoint);
  const std::vector<std::uint64_t> segments = directory.list(FileKind::kSegment);
  if (checkpoints.empty()) {
    require_unused(directory, segments);
    return std::nullopt;
  }

  Replay replay(storage, heap, receipts);
  const std::uint64_t first = checkpoints.back();
  const std::uint64_t checkpoint_bytes = replay_checkpoint(directory, first, replay);
  std::uint64_t log_bytes = 0;
  std::uint64_t previous_bytes = 0;
  for (std::uint64_t number = first;; ++number) {
    const std::filesystem::path path = directory.path_of(FileKind::kSegment, number);
    if (!std::ranges::binary_search(segments, number)) throw_missing(path);
    FrameReader file(path);
    directory.admit(file, number);
    if (number > first && file.header().previous_bytes != previous_bytes) {
      file.throw_damaged("the segment before it has lost its end");
    }
    while (const std::optional<Frame> frame = file.next()) replay.apply(file, *frame);
    const bool last = number == segments.back();
    require_at_most_torn(directory, file, last);
    previous_bytes = file.offset();
    log_bytes += file.offset();
    if (!last) continue;

    replay.finish();
    // After a mere kill, the last frame may be in the page cache only. Answers will rely on it.
    File segment(path, O_WRONLY);
    segment.truncate(file.offset());
    segment.sync();
    directory.mark_acknowledged({number, file.offset()});
    directory.remove_before(first);
    return Recovered{
        {std::move(segment), file.header(), file.offset()}, checkpoint_bytes, log_bytes};
  }
}

}  // namespace txtriage::engine
