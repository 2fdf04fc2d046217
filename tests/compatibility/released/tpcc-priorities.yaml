
policy:
  rules:
    - {type: [new_order, payment], queue: frequent, each: type}
    - {type: order_status, queue: rare, priority: 2, batch_size: 4}
    - {type: stock_level, queue: rare, priority: 1}
    - {type: delivery, queue: rare}
