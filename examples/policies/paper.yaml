# The paper's policy, for any workload: a queue for each partition and type, in fixed batches.

policy:
  batching: fixed
  batch_size: 13
  rules:
    - each: [partition, type]
