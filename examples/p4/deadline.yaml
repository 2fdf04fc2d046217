# A lab for the variant in deadline.p4. See docs/p4.md.

switch:
  target: embedded
  tick: 100us  # A batch is late by at most this much.

hosts:
  - name: server
  - name: h1
  - name: load
    kind: memory

server:
  mtu: 9000

workload: ycsb

policy:
  batching: fixed
  batch_size: 32
