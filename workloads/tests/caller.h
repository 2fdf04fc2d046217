// Calls procedures on one worker, as the server would.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "client-lib/load/generator.h"
#include "netsilo/database/database.h"
#include "netsilo/engine/schema.h"

namespace txtriage {

class Caller {
 public:
  explicit Caller(Database& database, unsigned worker = 0) : executor_(database.executor(worker)) {}

  Outcome call_with_bytes(std::uint8_t type, engine::Bytes arguments) {
    const Call call{type, arguments};
    executor_->begin_batch({&call, 1});
    last = executor_->run(call, room_);
    executor_->end_batch();
    return last.outcome;
  }

  /// The arguments are the parts, one after another.
  template <class... Parts>
  Outcome call(std::uint8_t type, const Parts&... parts) {
    std::array<std::byte, (sizeof parts + ...)> bytes;
    std::size_t size = 0;
    ((std::memcpy(&bytes[size], &parts, sizeof parts), size += sizeof parts), ...);
    return call_with_bytes(type, bytes);
  }

  /// Returns how often each type ended in each way.
  std::map<std::pair<int, Outcome>, int> call_generated(Generator& generator, int calls) {
    std::map<std::pair<int, Outcome>, int> counts;
    std::array<std::byte, engine::kMaxArgumentBytes> bytes;
    for (; calls > 0; --calls) {
      const GeneratedCall call = generator.next(bytes);
      ++counts[{call.type, call_with_bytes(call.type, {bytes.data(), call.argument_bytes})}];
    }
    return counts;
  }

  template <class Result>
  Result result(std::size_t offset = 0) const {
    Result value;
    std::memcpy(&value, &room_[offset], sizeof value);
    return value;
  }

  engine::Bytes result_bytes() const { return {room_.data(), last.result_bytes}; }

  Execution last;

 private:
  std::unique_ptr<Executor> executor_;
  std::vector<std::byte> room_ = std::vector<std::byte>(kMaxResultBytes);
};

}  // namespace txtriage
