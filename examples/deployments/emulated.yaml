# YCSB on one machine: what `txtriage up` runs with no file, spelt out. See docs/deployment.md.

switch:
  target: embedded

hosts:
  - name: server
  - name: h1
  - name: h2
  - name: load
    kind: memory  # The load generator, inside the switch's process.

server:
  mtu: 9000

workload: ycsb

policy:
  rss: semantic
  batching: adaptive
