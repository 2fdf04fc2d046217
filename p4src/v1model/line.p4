// The line in which queues wait for their worker, oldest first.
//
// Each line is a ring, linked both ways, of queues and of one place that stands for the worker. A
// link is kept XORed with the place that it leads from, so a place whose links are 0 is alone.

typedef bit<16> place_t;

register<place_t, place_t>(MAX_QUEUES + MAX_WORKERS) nextInLine;
register<place_t, place_t>(MAX_QUEUES + MAX_WORKERS) previousInLine;

#define PLACE_OF(worker) ((place_t)MAX_QUEUES + (place_t)worker)

action link(in place_t from, in place_t to) {
    nextInLine.write(from, from ^ to);
    previousInLine.write(to, from ^ to);
}

// A queue that is already in line keeps its place.
control JoinLine(in queue_t queue, in worker_t worker) {
    apply {
        place_t next;
        nextInLine.read(next, queue);
        if (next == 0) {
            place_t previous;
            previousInLine.read(previous, PLACE_OF(worker));
            link(previous ^ PLACE_OF(worker), queue);
            link(queue, PLACE_OF(worker));
        }
    }
}

action leave_line(in queue_t queue) {
    place_t previous;
    place_t next;
    previousInLine.read(previous, queue);
    nextInLine.read(next, queue);
    link(previous ^ queue, next ^ queue);
    link(queue, queue);
}

action look_at_line(in worker_t worker, out bool anyone, out queue_t first) {
    place_t next;
    nextInLine.read(next, PLACE_OF(worker));
    anyone = next != 0;
    first = next ^ PLACE_OF(worker);
}
