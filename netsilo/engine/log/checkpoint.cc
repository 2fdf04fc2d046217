#include "netsilo/engine/log/checkpoint.h"

#include <optional>
#include <vector>

namespace txtriage::engine {
namespace {

constexpr std::size_t kFrameBytes = std::size_t{1} << 20;

// Small syncs keep the log's own syncs from queueing behind one huge write-back.
constexpr std::uint64_t kSyncBytes = std::uint64_t{2} << 20;

class CheckpointWriter {
 public:
  CheckpointWriter(FrameWriter& file, Epochs& epochs, unsigned participant)
      : file_(file), epochs_(epochs), participant_(participant) {}

  // It holds the epoch, and so the group commit, only while it copies one part.
  std::optional<std::uint64_t> add_part(const Store& store, std::uint64_t cursor) {
    copy_.resize(store.cells * sizeof(Record::Cell));
    frame_.open_group(kLoadedTid);
    epochs_.enter(participant_);
    const std::optional<std::uint64_t> next =
        store.visit_part(cursor, [&](Key key, Record& record) {
          if (!(record.read(copy_.data(), store.cells) & kPresent)) return;
          frame_.add_row(store.id, key, true, Bytes(copy_).first(store.row_bytes));
        });
    epochs_.leave(participant_);
    frame_.close_group();
    write_if_full();
    return next;
  }

  void add_receipt(const Receipts::Stored& receipt) {
    frame_.open_group(kLoadedTid);
    frame_.add_receipt(receipt.header, receipt.bytes);
    frame_.close_group();
    write_if_full();
  }

  void finish() { file_.append(epochs_.current(), frame_.bytes(), true); }

 private:
  void write_if_full() {
    if (frame_.size() < kFrameBytes) return;
    file_.append(epochs_.current(), frame_.bytes());
    frame_.clear();
    if (file_.size() - synced_bytes_ < kSyncBytes) return;
    file_.sync();
    synced_bytes_ = file_.size();
  }

  FrameWriter& file_;
  Epochs& epochs_;
  const unsigned participant_;
  Buffer frame_;
  std::vector<std::byte> copy_;
  std::uint64_t synced_bytes_ = 0;
};

}  // namespace

// Rows need no TID: any state that the replayed segments have is at least as new as the one here.
bool write_checkpoint(FrameWriter& file, Storage& storage, unsigned participant,
                      const Receipts& receipts, const std::atomic<bool>& stop) {
  CheckpointWriter writer(file, storage.epochs, participant);
  for (const Store& store : storage.stores) {
    for (std::optional<std::uint64_t> cursor = 0; cursor;
         cursor = writer.add_part(store, *cursor)) {
      if (stop.load()) return false;
    }
  }
  for (const auto& [key, receipt] : receipts.all()) writer.add_receipt(receipt);
  writer.finish();
  return true;
}

}  // namespace txtriage::engine
