"""What a gateway and a zone server use while bots play, over a window after a warm-up."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rig import CURRENT, Json, Service, Setup, cluster, cpu_s, pass_p99_ms, resident_kib

WARM_UP_S = 5
WINDOW_S = 8


@dataclass
class Thread:
    """One thread of a process, and the CPU that it used."""

    tid: int
    name: str
    cpu_ns: int


def threads_of(pid: int) -> dict[int, Thread]:
    """The threads of a process by id, each with its CPU since it began."""
    found = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        # A thread can end while the list is read.
        with suppress(FileNotFoundError, ProcessLookupError):
            tid, name = int(task.name), (task / "comm").read_text().strip()
            found[tid] = Thread(tid, name, int((task / "schedstat").read_text().split()[0]))
    return found


class Sample:
    """The counters of a service at one moment."""

    def __init__(self, service: Service) -> None:
        self.metrics = service.metrics()
        self.at = time.monotonic()
        self.cpu_s = cpu_s(service.process.pid)
        self.threads = threads_of(service.process.pid)

    def players(self) -> int:
        """The players in all the zones of a zone server."""
        return round(sum(value for name, value in self.metrics.items() if name.startswith("zone_players{")))


@dataclass
class Window:
    """What a service did between two samples."""

    before: Sample
    after: Sample

    def gain(self, series: str) -> float:
        """How much a counter rose."""
        return self.after.metrics[series] - self.before.metrics[series]

    def mean(self, histogram: str, labels: str = "") -> float:
        """The mean of what a histogram was given."""
        return self.gain(f"{histogram}_sum{labels}") / self.gain(f"{histogram}_count{labels}")

    def cpu_us(self) -> float:
        """The CPU that the whole process used."""
        return 1e6 * (self.after.cpu_s - self.before.cpu_s)

    def threads(self) -> list[Thread]:
        """The threads that were alive at the end, lowest id first, each with its CPU in the window."""
        earlier_ns = {tid: thread.cpu_ns for tid, thread in self.before.threads.items()}
        return [
            Thread(tid, thread.name, thread.cpu_ns - earlier_ns.get(tid, 0))
            for tid, thread in sorted(self.after.threads.items())
        ]


def headcount(playing: int, players: int) -> str:
    """How many were in the world, and out of how many if some were refused."""
    return str(players) if playing == players else f"{playing} of {players}"


@cache
def cache_meshes(world: str, setup: Setup) -> None:
    """A server that builds a navigation mesh keeps that memory, which would hide what its players then take."""
    with cluster(world, setup=setup):
        pass


def measure(world: str, players: int, setup: Setup = CURRENT, **bot_flags: str) -> Json:
    """The bots' report of their whole run, with the servers' figures for the window. Costs are per player-tick."""
    cache_meshes(world, setup)
    with cluster(world, setup=setup) as site:
        services = site.live("zone") + site.live("gateway")
        pids = [service.process.pid for service in services]
        empty_kib = sum(map(resident_kib, pids))
        with site.bots(players, False, **bot_flags) as report:
            time.sleep(WARM_UP_S)
            before = [Sample(service) for service in services]
            time.sleep(WINDOW_S)
            zone, gateway = (Window(sample, Sample(service)) for sample, service in zip(before, services, strict=True))
            kib = sum(map(resident_kib, pids)) - empty_kib
    ticks, passes = zone.gain("zone_player_ticks_total"), zone.gain('zone_pass_seconds_count{phase="total"}')
    playing = min(zone.before.players(), zone.after.players())
    return report | {
        "playing": playing,
        "window_player_ticks": ticks,
        "us": (gateway.cpu_us() + zone.cpu_us()) / ticks,
        "gateway_us": gateway.cpu_us() / ticks,
        "zone_us": zone.cpu_us() / ticks,
        "zone_threads": zone.threads(),
        "hz": passes / (zone.after.at - zone.before.at) / zone.after.metrics["zone_hosted"],
        "down": gateway.gain('gateway_bytes_total{direction="down"}') / ticks,
        "up": gateway.gain('gateway_bytes_total{direction="up"}') / ticks,
        "datagrams": gateway.gain('gateway_datagrams_total{direction="down"}') / ticks,
        "pass_ms": 1000 * zone.mean("zone_pass_seconds", '{phase="total"}'),
        "p99_ms": pass_p99_ms(zone.before.metrics, zone.after.metrics),
        "buffer_ticks": zone.mean("zone_buffer_ticks"),
        "round_trip_ms": 1000 * zone.mean("zone_round_trip_seconds"),
        "kib": kib / playing,
    }
