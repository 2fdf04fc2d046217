# TPC-C on the embedded switch, held to a Tofino 1's narrow entries and short batches.

switch:
  limits: tofino

workload:
  name: tpcc
  args: seed  # The server derives the arguments, so a queue needs to hold only descriptors.

policy:
  rules:
    - each: type
