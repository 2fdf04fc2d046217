// The load generator's operations for counting lost and repeated transactions.
#pragma once

#include "client-lib/load/service.h"

namespace txtriage::client {

/// Adds `ledger`, a run that records the outcome of every post, and `audit`, which looks them all
/// up. The service's workload must be the ledger.
void add_ledger_operations(LoadService& service);

}  // namespace txtriage::client
