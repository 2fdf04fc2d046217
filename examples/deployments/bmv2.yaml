# The reference switch. It needs simple_switch_grpc on PATH, and is far too slow to show a gain.

switch:
  target: bmv2

workload:
  name: ycsb
  records: 10000
