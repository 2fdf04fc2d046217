// A disk and its page cache, which promise no more than Linux does.
#pragma once

#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "netsilo/engine/log/disk.h"
#include "workloads/random.h"

namespace txtriage::simulator {

/// It holds one directory. Sectors, file sizes and names reach the disk in any order and at any
/// time until they are synced, and the page cache may drop a clean sector at any time.
class SimulatedDisk final : public engine::Disk {
 public:
  enum class Fault : std::uint8_t {
    kDeath,      ///< The process gets no further: every call throws until `restart_process`.
    kSyncError,  ///< Some sectors are not written, and all count as clean.
    kFull        ///< A write stops part of the way.
  };

  explicit SimulatedDisk(std::uint64_t seed) : random_(seed) {}

  /// The fault strikes the first call that it suits, once so many more have changed something.
  void schedule(Fault fault, std::uint64_t changes) { scheduled_ = {fault, changes_ + changes}; }
  void cancel_fault() { scheduled_.reset(); }

  /// The page cache stays as it is.
  void restart_process() { dead_ = false; }

  /// The page cache is lost, and what was not synced may be. No file may be open.
  void cut_power();

  /// Puts the files in a new directory, as `cp -r` does: nothing is synced.
  void replace_with_copy();

  std::uint64_t changes() const { return changes_; }
  std::uint64_t strikes() const { return std::reduce(strikes_.begin(), strikes_.end()); }
  std::uint64_t strikes(Fault fault) const { return strikes_[static_cast<unsigned>(fault)]; }

  std::unique_ptr<engine::File> open(const Path& path, Access access) override;
  void rename(const Path& from, const Path& to) override;
  void remove(const Path& path) override;
  std::unique_ptr<engine::File> lock(const Path& /*directory*/) override { return nullptr; }
  std::vector<std::string> list(const Path& directory) override;
  void sync_names_in(const Path& directory) override;
  void sync_way_to(const Path& directory) override;

 private:
  class OpenFile;

  struct Inode {
    /// Writes one sector, past the file's end on the disk if need be.
    void write_back(std::size_t sector);
    void evict(std::size_t sector);
    void make_dirty(std::size_t begin, std::size_t end);

    std::vector<std::byte> cached;
    std::set<std::size_t> dirty;
    std::vector<std::byte> stored;
    std::size_t stored_size = 0;
  };

  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  /// Creates, renames or removes a file, as one step. Either name may be empty.
  struct NameChange {
    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;

    void apply_to(Names& names) const;
  };

  struct Scheduled {
    Fault fault;
    std::uint64_t after_changes;
  };

  /// Counts a call that changes something. Returns whether `suited` strikes it.
  bool begin_change(std::optional<Fault> suited = std::nullopt);
  bool strikes_now(Fault fault);
  void change_names(NameChange change);
  void write_back_some(Inode& inode);

  Random random_;
  Names names_;
  Names stored_names_;
  std::vector<NameChange> unsynced_names_;
  bool way_is_stored_ = false;

  std::optional<Scheduled> scheduled_;
  bool dead_ = false;
  std::uint64_t changes_ = 0;
  std::array<std::uint64_t, 3> strikes_{};
};

}  // namespace txtriage::simulator
