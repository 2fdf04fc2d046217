# The default, for any workload: one queue for each worker, with batches as large as the load allows.

policy:
  batching: adaptive
