#include "netsilo/engine/tests/history.h"

#include <algorithm>
#include <unordered_map>

namespace txtriage::engine {
namespace {

constexpr std::size_t kNobody = SIZE_MAX;

struct Version {
  std::size_t writer = kNobody;
  bool present = false;
};

using Versions = std::vector<Version>;

class Graph {
 public:
  explicit Graph(std::size_t nodes) : successors_(nodes), predecessors_(nodes) {}

  void order(std::size_t first, std::size_t second) {
    if (first == kNobody || second == kNobody || first == second) return;
    successors_[first].push_back(second);
    ++predecessors_[second];
  }

  /// Removes nodes without predecessors for as long as there are any, and counts the rest.
  std::size_t stuck_behind_cycles() {
    std::vector<std::size_t> ready;
    for (std::size_t node = 0; node < successors_.size(); ++node) {
      if (predecessors_[node] == 0) ready.push_back(node);
    }
    for (std::size_t done = 0; done < ready.size(); ++done) {
      for (const std::size_t next : successors_[ready[done]]) {
        if (--predecessors_[next] == 0) ready.push_back(next);
      }
    }
    return successors_.size() - ready.size();
  }

 private:
  std::vector<std::vector<std::size_t>> successors_;
  std::vector<std::size_t> predecessors_;
};

std::size_t writer_of(const Versions& versions, std::size_t number) {
  return number < versions.size() ? versions[number].writer : kNobody;
}

// The first and last version that a read may have seen. An absence carries no number, so it is any
// one that overlapped the reader in time.
std::optional<std::pair<std::size_t, std::size_t>> candidates(const std::vector<Committed>& history,
                                                              const Committed& reader,
                                                              const Access& read,
                                                              const Versions& versions) {
  if (read.present) {
    if (read.version >= versions.size() || !versions[read.version].present) return std::nullopt;
    return std::pair(read.version, read.version);
  }
  std::optional<std::pair<std::size_t, std::size_t>> span;
  for (std::size_t number = 0; number < versions.size(); ++number) {
    const std::size_t writer = versions[number].writer;
    const std::size_t next = writer_of(versions, number + 1);
    const bool too_late = writer != kNobody && history[writer].began > reader.ended;
    const bool too_early = next != kNobody && history[next].ended < reader.began;
    if (versions[number].present || too_late || too_early) continue;
    span = {span ? span->first : number, number};
  }
  return span;
}

}  // namespace

std::optional<std::string> find_violation(const std::vector<Committed>& history) {
  std::unordered_map<std::uint32_t, Versions> keys;
  for (std::size_t writer = 0; writer < history.size(); ++writer) {
    for (const Access& write : history[writer].writes) {
      Versions& versions = keys[write.key];
      versions.resize(std::max<std::size_t>(versions.size(), write.version + 1));
      if (versions[write.version].writer != kNobody) return "an update was lost";
      versions[write.version] = {writer, write.present};
    }
  }

  Graph graph(history.size());
  for (const auto& [key, versions] : keys) {
    for (std::size_t number = 1; number < versions.size(); ++number) {
      if (versions[number].writer == kNobody) return "an aborted write took effect";
      graph.order(versions[number - 1].writer, versions[number].writer);
    }
  }
  for (std::size_t reader = 0; reader < history.size(); ++reader) {
    for (const Access& read : history[reader].reads) {
      const Versions& versions = keys.try_emplace(read.key, 1).first->second;
      const auto span = candidates(history, history[reader], read, versions);
      if (!span) return "a read saw what no transaction wrote";
      graph.order(writer_of(versions, span->first), reader);
      graph.order(reader, writer_of(versions, span->second + 1));
    }
  }
  if (graph.stuck_behind_cycles() > 0) return "the dependencies have a cycle";
  return std::nullopt;
}

}  // namespace txtriage::engine
