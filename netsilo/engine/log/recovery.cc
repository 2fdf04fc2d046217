#include "netsilo/engine/log/recovery.h"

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
        heap_.collect(UINT64_MAX);  // No other thread has started.
      }
    } catch (const Damage& damage) {
      file.throw_damaged(std::string("in the frame that ends there, ") + damage.what());
    }
    last_epoch_ = std::max(last_epoch_, frame.header.epoch);
    free_erased();
  }

  void finish() {
    storage_.epochs.resume_after(last_epoch_);
    receipts_.forget_erased();
  }

 private:
  // Later frames hold only later transactions, so nothing older can bring these rows back.
  void free_erased() {
    for (const auto& [store, key] : erased_) store->unlink_if_absent(key, last_epoch_ + 1, heap_);
    erased_.clear();
    finger_ = {};
    heap_.collect(UINT64_MAX);
  }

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
    if (record == nullptr) {
      throw std::runtime_error(
          "The data directory holds far more than the memory limit allows. Nothing was changed. "
          "Raise the limit to what it was.");
    }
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

// A server that died during its first load leaves no mark, and at most one segment, with no frame.
void require_unused(const Directory& directory, const std::vector<std::uint64_t>& segments) {
  const bool has_frames =
      !segments.empty() && (segments.back() > 1 || !directory.read(FileKind::kSegment, 1).at_end());
  if (has_frames || directory.has_mark()) {
    throw_missing(
        directory.path_of(FileKind::kCheckpoint, segments.empty() ? 1 : segments.front()));
  }
}

class Recovery {
 public:
  Recovery(Directory& directory, Replay& replay, const DatabaseOptions& options)
      : directory_(directory),
        replay_(replay),
        options_(options),
        acknowledged_(directory.acknowledged()) {}

  Recovered run(std::uint64_t first, const std::vector<std::uint64_t>& segments) {
    const std::uint64_t checkpoint_bytes = replay_checkpoint(first);
    std::uint64_t log_bytes = 0;
    std::optional<std::uint64_t> previous_bytes;
    for (std::uint64_t number = first;; ++number) {
      if (!std::ranges::binary_search(segments, number)) {
        throw_missing(directory_.path_of(FileKind::kSegment, number));
      }
      FrameReader file = directory_.read(FileKind::kSegment, number);
      directory_.admit(file, number);
      if (previous_bytes && file.header().previous_bytes != *previous_bytes) {
        file.throw_damaged("the segment before it has lost its end");
      }
      const bool last = number == segments.back();
      const std::optional<Frame> last_frame = replay_segment(file, last);
      previous_bytes = file.offset();
      log_bytes += file.offset();
      if (last) {
        require_all_acknowledged(file, number > 1 || last_frame);
        replay_.finish();
        make_room(first);
        return {resume(file, last_frame), checkpoint_bytes, log_bytes};
      }
      file.sync();
    }
  }

 private:
  std::uint64_t replay_checkpoint(std::uint64_t number) {
    FrameReader file = directory_.read(FileKind::kCheckpoint, number);
    directory_.admit(file, number);
    while (const std::optional<Frame> frame = file.next()) {
      replay_.apply(file, *frame);
      if (frame->header.ends_checkpoint != 0 && file.at_end()) {
        file.sync();
        return file.offset();
      }
    }
    file.throw_damaged(file.at_end() ? "its end is missing" : "a frame fails its checksum");
  }

  // A frame is written only after the one before it is synced, so a crash can tear only the last.
  std::optional<Frame> replay_segment(FrameReader& file, bool last) {
    std::optional<Frame> last_frame;
    while (std::optional<Frame> frame = file.next()) {
      replay_.apply(file, *frame);
      last_frame = std::move(frame);
    }
    if (!file.at_end() && (!last || file.has_later_frame())) {
      file.throw_damaged("a frame fails its checksum, and the log goes on after it");
    }
    return last_frame;
  }

  // Where it cannot tell and goes on, it says so. Removing the mark is the user's word to go on.
  void require_all_acknowledged(const FrameReader& file, bool has_commits) const {
    const std::uint64_t number = file.header().number;
    const std::string mark = directory_.mark_path();
    const std::string remedy =
        "Restore the directory from a copy, or remove " + mark + " to give up what is missing";
    if (acknowledged_) {
      if (acknowledged_->segment > number) {
        throw_missing(directory_.path_of(FileKind::kSegment, number + 1));
      }
      if (LogPosition{number, file.offset()} < *acknowledged_) {
        file.throw_damaged(
            "it was acknowledged up to byte " + std::to_string(acknowledged_->offset), remedy);
      }
    } else if (const bool damaged = directory_.has_mark(); damaged && !file.at_end()) {
      file.throw_damaged("its last frame is incomplete, and may have been acknowledged: " + mark +
                             ", which would tell, is damaged too",
                         remedy);
    } else if (damaged || has_commits || !file.at_end()) {
      options_.on_notice(mark + (damaged ? " is damaged" : " is missing") +
                         ". Going on from byte " + std::to_string(file.offset()) + " of " +
                         file.path().string() +
                         ". If the log was once longer, acknowledged transactions are lost.");
    }
    if (file.at_end()) return;
    options_.on_notice("Dropped an incomplete frame of " + std::to_string(file.unread_bytes()) +
                       " bytes from the end of " + file.path().string() + ".");
  }

  // It comes before any write, since an unfinished checkpoint may be what filled the disk.
  void make_room(std::uint64_t checkpoint) const {
    directory_.sync_names();
    directory_.remove_before(checkpoint);
  }

  // Answers will rely on the last frame, which may be in the page cache only. If its sync failed,
  // its pages count as clean, and only writing them again gets them to the disk.
  FrameWriter resume(const FrameReader& file, const std::optional<Frame>& last_frame) {
    const LogPosition end{file.header().number, file.offset()};
    const bool rewrites = last_frame && acknowledged_ != end && options_.rewrites_last_frame;
    FrameWriter segment = directory_.resume(file, rewrites ? last_frame->offset : end.offset);
    if (rewrites) segment.append(last_frame->header.epoch, last_frame->payload);
    segment.sync();
    directory_.open_for_commits(end);
    return segment;
  }

  Directory& directory_;
  Replay& replay_;
  const DatabaseOptions& options_;
  const std::optional<LogPosition> acknowledged_;
};

}  // namespace

std::optional<Recovered> recover(Directory& directory, Storage& storage, Heap& heap,
                                 Receipts& receipts, const DatabaseOptions& options) {
  const std::vector<std::uint64_t> checkpoints = directory.list(FileKind::kCheckpoint);
  const std::vector<std::uint64_t> segments = directory.list(FileKind::kSegment);
  if (checkpoints.empty()) {
    require_unused(directory, segments);
    return std::nullopt;
  }
  const Arena::Headroom headroom(storage.arena);
  Replay replay(storage, heap, receipts);
  return Recovery(directory, replay, options).run(checkpoints.back(), segments);
}

}  // namespace txtriage::engine
