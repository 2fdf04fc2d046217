#include "tests/simulator/simulated_disk.h"

#include <algorithm>
#include <cerrno>
#include <stdexcept>

namespace txtriage::simulator {
namespace {

/// Smaller than any real one, so that even short frames are torn.
constexpr std::size_t kSectorBytes = 64;

[[noreturn]] void throw_error(int error, std::string_view action,
                              const std::filesystem::path& path) {
  errno = error;
  engine::throw_file_error(action, path);
}

}  // namespace

class SimulatedDisk::OpenFile final : public engine::File {
 public:
  OpenFile(SimulatedDisk& disk, std::shared_ptr<Inode> inode, Path path)
      : disk_(disk), inode_(std::move(inode)), path_(std::move(path)) {}

  std::uint64_t size() const override { return inode_->cached.size(); }

  void read_at(std::uint64_t offset, std::span<std::byte> room) override {
    if (offset + room.size() > size()) throw_error(ENODATA, "read", path_);
    if (disk_.random_.percent(5))
      inode_->evict((offset + disk_.random_.below(room.size() + 1)) / kSectorBytes);
    std::copy_n(inode_->cached.data() + offset, room.size(), room.data());
  }

  void write_at(std::uint64_t offset, engine::Bytes bytes) override {
    const bool full = disk_.begin_change(
        offset + bytes.size() > size() ? std::optional(Fault::kFull) : std::nullopt);
    if (full) bytes = bytes.first(disk_.random_.below(bytes.size()));
    inode_->cached.resize(std::max(size(), offset + bytes.size()));
    std::ranges::copy(bytes, inode_->cached.data() + offset);
    inode_->make_dirty(offset, offset + bytes.size());
    if (disk_.random_.percent(10)) disk_.write_back_some(*inode_);
    if (full) throw_error(ENOSPC, "write", path_);
  }

  void truncate(std::uint64_t bytes) override {
    disk_.begin_change();
    inode_->cached.resize(bytes);
    std::erase_if(inode_->dirty,
                  [&](std::size_t sector) { return sector * kSectorBytes >= bytes; });
  }

  void sync() override {
    if (disk_.begin_change(Fault::kSyncError)) {
      disk_.write_back_some(*inode_);
      inode_->dirty.clear();
      throw_error(EIO, "sync", path_);
    }
    while (!inode_->dirty.empty()) inode_->write_back(*inode_->dirty.begin());
    inode_->stored.resize(inode_->stored_size = size());
  }

 private:
  SimulatedDisk& disk_;
  const std::shared_ptr<Inode> inode_;
  const Path path_;
};

void SimulatedDisk::Inode::write_back(std::size_t sector) {
  const std::size_t begin = sector * kSectorBytes;
  const std::size_t end = std::min(begin + kSectorBytes, cached.size());
  stored.resize(std::max(stored.size(), end));
  std::copy(cached.data() + begin, cached.data() + end, stored.data() + begin);
  dirty.erase(sector);
}

void SimulatedDisk::Inode::evict(std::size_t sector) {
  if (dirty.contains(sector)) return;
  const std::size_t end = std::min((sector + 1) * kSectorBytes, cached.size());
  for (std::size_t at = sector * kSectorBytes; at < end; ++at) {
    cached[at] = at < stored.size() ? stored[at] : std::byte{0};
  }
}

void SimulatedDisk::Inode::make_dirty(std::size_t begin, std::size_t end) {
  for (; begin < end; begin += kSectorBytes - begin % kSectorBytes) {
    dirty.insert(dirty.end(), begin / kSectorBytes);
  }
}

void SimulatedDisk::NameChange::apply_to(Names& names) const {
  names.erase(from);
  if (!to.empty()) names[to] = inode;
}

bool SimulatedDisk::strikes_now(Fault fault) {
  if (!scheduled_ || scheduled_->fault != fault || changes_ <= scheduled_->after_changes) {
    return false;
  }
  scheduled_.reset();
  ++strikes_[static_cast<unsigned>(fault)];
  return true;
}

bool SimulatedDisk::begin_change(std::optional<Fault> suited) {
  ++changes_;
  dead_ = dead_ || strikes_now(Fault::kDeath);
  if (dead_) throw std::runtime_error("The simulated process has died.");
  return suited && strikes_now(*suited);
}

/// None, all or half of the dirty sectors, and the size or not.
void SimulatedDisk::write_back_some(Inode& inode) {
  const unsigned percent = 50 * random_.below(3);
  for (const std::size_t sector : std::vector(inode.dirty.begin(), inode.dirty.end())) {
    if (random_.percent(percent)) inode.write_back(sector);
  }
  if (random_.percent(50)) inode.stored.resize(inode.stored_size = inode.cached.size());
}

void SimulatedDisk::change_names(NameChange change) {
  change.apply_to(names_);
  unsynced_names_.push_back(std::move(change));
}

void SimulatedDisk::cut_power() {
  for (const NameChange& change : std::exchange(unsynced_names_, {})) {
    if (random_.percent(50)) change.apply_to(stored_names_);
  }
  if (!way_is_stored_ && random_.percent(50)) stored_names_.clear();
  way_is_stored_ = !stored_names_.empty();
  names_ = stored_names_;
  for (const auto& [name, inode] : names_) {
    write_back_some(*inode);
    inode->stored.resize(inode->stored_size);
    inode->cached = inode->stored;
    inode->dirty.clear();
  }
  restart_process();
}

void SimulatedDisk::replace_with_copy() {
  stored_names_.clear();
  unsynced_names_.clear();
  way_is_stored_ = false;
  for (const auto& [name, original] : std::exchange(names_, {})) {
    const auto copy = std::make_shared<Inode>();
    copy->cached = original->cached;
    copy->make_dirty(0, copy->cached.size());
    change_names({"", name, copy});
  }
}

std::unique_ptr<engine::File> SimulatedDisk::open(const Path& path, Access access) {
  const std::string name = path.filename();
  if (access == Access::kStartEmpty && !names_.contains(name)) {
    if (begin_change(Fault::kFull)) throw_error(ENOSPC, "open", path);
    change_names({"", name, std::make_shared<Inode>()});
  }
  if (!names_.contains(name)) throw_error(ENOENT, "open", path);
  auto file = std::make_unique<OpenFile>(*this, names_.at(name), path);
  if (access == Access::kStartEmpty && file->size() > 0) file->truncate(0);
  return file;
}

void SimulatedDisk::rename(const Path& from, const Path& to) {
  begin_change();
  change_names({from.filename(), to.filename(), names_.at(from.filename())});
}

/// Like the real one it also empties the file, and either may reach the disk first.
void SimulatedDisk::remove(const Path& path) {
  const auto found = names_.find(path.filename());
  if (found == names_.end()) return;
  begin_change();
  found->second->cached.clear();
  found->second->dirty.clear();
  change_names({path.filename(), "", nullptr});
}

std::vector<std::string> SimulatedDisk::list(const Path&) {
  std::vector<std::string> names;
  for (const auto& [name, inode] : names_) names.push_back(name);
  return names;
}

void SimulatedDisk::sync_names_in(const Path& directory) {
  if (begin_change(Fault::kSyncError)) throw_error(EIO, "sync", directory);
  stored_names_ = names_;
  unsynced_names_.clear();
}

void SimulatedDisk::sync_way_to(const Path& directory) {
  if (begin_change(Fault::kSyncError)) throw_error(EIO, "sync", directory / "..");
  way_is_stored_ = true;
}

}  // namespace txtriage::simulator
