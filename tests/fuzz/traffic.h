// Real traffic for fuzzers to change. Bytes made from nothing would seldom get past a token.
#pragma once

#include <memory>

#include "tests/simulator/world.h"

namespace txtriage::fuzz {

/// A client port whose host has no connection.
inline constexpr unsigned kStrangerPort = simulator::kFirstClientPort + 2;

/// Always the same world: two clients have requests of every size and way in flight.
std::unique_ptr<simulator::World> busy_world();

/// The frames of that world, from its start until all is answered. So a busy world accepts them.
const std::vector<simulator::Hop>& recorded_traffic();

/// Reads an input as a list of up to 32 frames, each a copy of one of `models` with some changes.
std::vector<simulator::Hop> changed_frames(wire::Bytes input,
                                           const std::vector<simulator::Hop>& models);

}  // namespace txtriage::fuzz
