// The `local` rung: the workers run generated calls on the served database, with no network.
#pragma once

#include "netsilo/service/database_service.h"
#include "workloads/workload.h"

namespace txtriage {

/// Adds the management operation. The workers serve no client while it runs.
void add_local(DatabaseService& service, const Workload& workload);

}  // namespace txtriage
