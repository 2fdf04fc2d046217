// Trace logging, which TXTRIAGE_TRACE=1 switches on: a line on standard error for each step that a
// request takes.
#pragma once

#include <atomic>
#include <string_view>

#include "plumbing/address.h"
#include "wire/format.h"

namespace txtriage {

/// Callers test it first, so that a trace that is off costs one load.
extern std::atomic<bool> tracing;

/// `who` is "client" or "server".
void trace(std::string_view who, std::string_view event);

/// `verb` is "to" or "from".
void trace(std::string_view who, std::string_view verb, Address peer, wire::Bytes datagram);

}  // namespace txtriage
