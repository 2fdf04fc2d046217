"""Prometheus metrics of switch, server and controller, read when they are scraped."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from txtriage_base.errors import InputError, TxtriageError
from txtriage_base.management import Message
from txtriage_control.service.operations import Operations
from txtriage_control.service.server_link import ServerLink

SCRAPE_TIMEOUT_S = 3

# The switch's counters: the metric's name, its label and its help.
_SWITCH_COUNTERS = {
    "ways": ("requests", "way", "Requests, by the way that they took."),
    "bundles": ("bundles", "way", "Bundles, by the way that they took."),
    "drains": ("drains", "cause", "Batches, by why they left."),
    "drops": ("drops", "reason", "Packets dropped."),
}


@asynccontextmanager
async def serve_metrics(
    port: int, operations: Operations, server: ServerLink
) -> AsyncIterator[None]:
    """Serve /metrics on loopback while the block runs."""
    registry = CollectorRegistry()
    registry.register(_Scraper(operations, server))
    try:
        http, _ = start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        cause = f"Cannot serve metrics on port {port}: {error.strerror}."
        raise InputError(f"{cause} Choose another `metrics_port`.") from None
    try:
        yield
    finally:
        await asyncio.to_thread(http.shutdown)
        http.server_close()


class _Scraper(Collector):
    def __init__(self, operations: Operations, server: ServerLink) -> None:
        self._operations = operations
        self._server = server
        self._loop = asyncio.get_running_loop()

    def collect(self) -> Iterable[Metric]:
        """Runs on the HTTP server's thread."""
        return asyncio.run_coroutine_threadsafe(self._scrape(), self._loop).result()

    async def _scrape(self) -> list[Metric]:
        controller: Message = {}
        server: Message = {}
        with suppress(TimeoutError):
            controller = await asyncio.wait_for(self._operations.status({}), SCRAPE_TIMEOUT_S)
        with suppress(TimeoutError, TxtriageError):
            server = await asyncio.wait_for(self._server.status(), SCRAPE_TIMEOUT_S)
        counters = controller.get("counters", {})
        gauges = {
            "switch_up": ("Whether the switch answers.", bool(counters)),
            "server_up": ("Whether the server answers.", bool(server)),
            "converged": ("Whether the switch holds the policy.", controller.get("converged", 0)),
            "queues": ("Queues in the policy.", len(controller.get("queues", []))),
            "connections": ("Connections to the server.", controller.get("connections", 0)),
            "connections_installed": ("Connections triaged.", controller.get("installed", 0)),
        }
        return [
            *(GaugeMetricFamily(f"txtriage_{name}", *gauge) for name, gauge in gauges.items()),
            *_switch_metrics(counters),
            *_worker_counters(server.get("workers", [])),
            *_worker_latency(server.get("workers", [])),
        ]


def _switch_metrics(counters: Message) -> Iterator[Metric]:
    for counter, cells in counters.items():
        if counter == "batchFill":
            batches = [cells[str(entries)] for entries in range(len(cells))]
            yield HistogramMetricFamily(
                "txtriage_switch_batch_fill",
                "Entries in a batch.",
                buckets=_buckets(range(len(batches)), [*batches, 0]),
                sum_value=sum(entries * count for entries, count in enumerate(batches)),
            )
            continue
        own = (re.sub(r"\W", "_", counter), "index", "A counter of the P4 program.")
        name, label, meaning = _SWITCH_COUNTERS.get(counter, own)
        family = CounterMetricFamily(f"txtriage_switch_{name}", meaning, labels=[label])
        for value, packets in cells.items():
            family.add_metric([value], packets)
        yield family


def _worker_counters(workers: list[Message]) -> Iterator[Metric]:
    """A number is a counter, and an object is one with a label for its keys."""
    for key, example in (workers[0] if workers else {}).items():
        if key in ("cpu", "latency", "breakdown") or not isinstance(example, int | dict):
            continue
        labels = ["worker", "kind"] if isinstance(example, dict) else ["worker"]
        meaning = f"`{key}` in the server's status."
        family = CounterMetricFamily(f"txtriage_server_{key}", meaning, labels=labels)
        for number, worker in enumerate(workers):
            if isinstance(example, dict):
                for kind, count in worker[key].items():
                    family.add_metric([str(number), kind], count)
            else:
                family.add_metric([str(number)], worker[key])
        yield family


def _worker_latency(workers: list[Message]) -> Iterator[Metric]:
    family = HistogramMetricFamily(
        "txtriage_server_latency_seconds",
        "From receiving a request to sending its result.",
        labels=["worker"],
    )
    for number, worker in enumerate(workers):
        if latency := worker.get("latency"):
            buckets = _buckets([limit / 1e9 for limit in latency["limits_ns"]], latency["counts"])
            family.add_metric([str(number)], buckets, latency["sum_ns"] / 1e9)
    yield family


def _buckets(limits: Iterable[float], counts: Iterable[int]) -> list[tuple[str, int]]:
    """The last count is of what exceeds every limit."""
    names = [*(str(float(limit)) for limit in limits), "+Inf"]
    return list(zip(names, accumulate(counts), strict=True))
