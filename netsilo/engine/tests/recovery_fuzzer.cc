// Recovery must refuse any directory, or start a database that works and recovers again.
#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "netsilo/engine/log/directory.h"
#include "netsilo/engine/tests/rig.h"
#include "netsilo/engine/tests/scratch_directory.h"

namespace txtriage::engine {
namespace {

const std::array<std::string, 3> kNames = {"checkpoint-00000001", "log-00000001", "acknowledged"};

RigOptions options_for(const ScratchDirectory& directory) {
  RigOptions options;
  options.database.workers = 1;
  options.database.memory_limit_bytes = std::size_t{1} << 20;
  options.database.data_directory = directory.path();
  return options;
}

void work(Rig& rig, std::uint64_t value) {
  const auto body = [&](Transaction& transaction, Reply&) {
    for (const Table<Item> table : {rig.dense, rig.hashed, rig.ordered}) {
      set(transaction, table, 1, value);
      transaction.erase(table, 10);
    }
    keys_in(transaction, rig.by_rank);
    return Outcome::kCommitted;
  };
  rig.execute(0, body, {.arguments = {}, .receipt_key = value});
  rig.engine->durability()->flush();
}

std::array<std::string, kNames.size()> healthy_files() {
  const ScratchDirectory directory;
  Rig rig(options_for(directory));
  work(rig, 1);
  work(rig, 2);
  return {directory.read(kNames[0]), directory.read(kNames[1]), directory.read(kNames[2])};
}

// Random bytes never pass a checksum, so this gives them valid ones, to reach the parser behind.
void append_frame(const std::string& path, bool replace, Epoch epoch, Bytes payload) {
  FrameReader reader(path);
  while (!replace && reader.next()) {
  }
  File file(path, O_WRONLY);
  file.truncate(reader.offset());
  FrameWriter(std::move(file), reader.header(), reader.offset()).append(epoch, payload, replace);
}

struct Mutation {
  std::uint8_t kind;
  std::uint8_t file;
  std::uint16_t offset;
  std::uint32_t epoch;
};

void mutate(const ScratchDirectory& directory, const Mutation& mutation, Bytes bytes) {
  const std::string& name = kNames[mutation.file % kNames.size()];
  std::string text = directory.read(name);
  const std::size_t offset = std::min<std::size_t>(mutation.offset, text.size());
  const std::string_view patch(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const Epoch epoch = mutation.epoch < UINT32_MAX ? mutation.epoch : UINT64_MAX;
  switch (mutation.kind % 5) {
    case 0:
      return append_frame(directory.path(kNames[0]), true, epoch, bytes);
    case 1:
      return append_frame(directory.path(kNames[1]), false, epoch, bytes);
    case 2:
      return directory.write(name, text.replace(offset, patch.size(), patch));
    case 3:
      return directory.write(name, text.substr(0, offset).append(patch));
    default:
      return directory.write(name.substr(0, name.size() - 1) + "2", text.substr(0, offset));
  }
}

void recover_from(Reader input) {
  static const auto kHealthy = healthy_files();
  const ScratchDirectory directory;
  for (std::size_t i = 0; i < kNames.size(); ++i) directory.write(kNames[i], kHealthy[i]);
  const auto mutation = input.take<Mutation>();
  mutate(directory, mutation, input.rest());

  std::optional<Rig> rig;
  try {
    rig.emplace(options_for(directory));
  } catch (const std::runtime_error&) {
    return;
  }
  work(*rig, 3);
  const Values before = rig->values(rig->ordered);
  rig.emplace(options_for(directory));
  if (rig->values(rig->ordered) != before) std::abort();
}

}  // namespace
}  // namespace txtriage::engine

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace txtriage::engine;
  if (size >= sizeof(Mutation)) recover_from(Reader(std::as_bytes(std::span(data, size))));
  return 0;
}
