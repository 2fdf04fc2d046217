
server:
  cpus: [0, 1]

workload:
  name: tpcc
  cores_per_warehouse: 2

policy:
  rules:
    - {type: [new_order, payment], queue: writers, each: type, worker: 0}
    - {queue: others, each: type, worker: 1}

metrics_port: 9424
