# TPC-C's two frequent types get a queue each. The rare ones would be slow to fill queues of their
# own, so they share one, in which the shortest runs first.
#
#   txtriage check examples/policies/tpcc-priorities.yaml --workload tpcc

policy:
  rules:
    - {type: [new_order, payment], queue: frequent, each: type}
    - {type: order_status, queue: rare, priority: 2, batch_size: 4}
    - {type: stock_level, queue: rare, priority: 1}
    - {type: delivery, queue: rare}
