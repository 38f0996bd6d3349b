#!/usr/bin/env python3
"""Measures shared actors and topics on PostgreSQL. Build first: cargo build --release --example shared_load"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import Sample, Window
from rig import ROOT, CheckError, Cluster, Json, Setup, cluster, psql, resident_kib, strips, wait_for

GAME = str(ROOT / "target/release/examples/shared_load")
SETUP = Setup(binary=GAME, bots_binary=GAME)
# So wide that players seldom see each other.
FIELD_M = 4_000
WARM_UP_S, WINDOW_S = 8, 20
MILLION = 1_000_000


@contextmanager
def workers(site: Cluster, count: int, work: str, per_s: float, keys: int = 1, after_s: int = 3) -> Iterator[Json]:
    """Bots that send so many jobs a second between them."""
    arguments = {"work": work, "per_s": per_s / count, "keys": keys, "after_s": after_s}
    with site.bots(count, script="work", script_arg=[f"{name}={it}" for name, it in arguments.items()]) as report:
        yield report
    if report["failures"] or report["disconnects"]:
        raise CheckError(f"the bots failed: {report}")


def watch(site: Cluster) -> list[Window]:
    """What each zone server does in the window."""
    time.sleep(WARM_UP_S)
    before = [Sample(zone) for zone in site.live("zone")]
    time.sleep(WINDOW_S)
    return [Window(sample, Sample(zone)) for sample, zone in zip(before, site.live("zone"), strict=True)]


def rate(windows: list[Window], series: str) -> float:
    """How fast a counter rose, over all servers."""
    return sum(window.gain(series) / (window.after.at - window.before.at) for window in windows)


def late_ticks(windows: list[Window]) -> str:
    """Over all servers."""
    return f"{sum(window.gain('zone_late_ticks_total') for window in windows):.0f} late ticks"


def delays(report: Json, waiter: str = "bot") -> str:
    """How long answers took: for a `bot` from one client's frame to another's, for the `rules` from hook to hook."""
    counts = sorted((int(name.split()[1]), count) for name, count in report["counts"].items() if name.startswith(waiter))
    all_ms = [ms for ms, count in counts for _ in range(count)]
    if not all_ms:
        raise CheckError("nothing was answered")
    middle, p99 = all_ms[len(all_ms) // 2], all_ms[len(all_ms) * 99 // 100]
    return f"{len(all_ms)} answers to {report['counts']['sent']}: median {middle} ms, p99 {p99} ms, longest {all_ms[-1]} ms"


def slowest_read_ms(window: Window) -> float:
    """The bound of the histogram's bucket that holds the longest of the actors' reads."""
    prefix = 'store_request_seconds_bucket{operation="actor_read",le="'
    counts = {float(name[len(prefix) : -2]): window.gain(name) for name in window.after.metrics if name.startswith(prefix)}
    return 1000 * min(bound for bound, count in counts.items() if count == max(counts.values()))


def busy(folder: Path) -> None:
    """200 players on two servers send one actor 6,000 messages a second."""
    for work in ["count", "pay"]:
        with cluster(strips(folder, FIELD_M, 2), zones=2, setup=SETUP) as site:
            with workers(site, 200, work, 6_000):
                windows = watch(site)
            refused = sum(it.after.metrics.get('game_counts_total{name="refused"}', 0) for it in windows)
            print(
                f"{work}: {rate(windows, 'zone_actor_messages_total'):.0f} messages a second in "
                f"{rate(windows, 'zone_actor_commits_total'):.0f} commits, {refused:.0f} refused, the oldest waited "
                f"{max(it.after.metrics['zone_actor_lag_seconds'] for it in windows):.2f} s, {late_ticks(windows)}"
            )


def idle(folder: Path) -> None:
    """20 players each ask one of 1,000 actors, 50 times a second in all."""
    with cluster(strips(folder, FIELD_M, 2), zones=2, setup=SETUP) as site:
        with workers(site, 20, "ask", 50, keys=1_000) as report:
            watch(site)
        for waiter in ["rules", "bot"]:
            print(f"{waiter}: {delays(report, waiter)}")


def many(folder: Path) -> None:
    """A million stored actors, of which players use 300 a second."""
    with cluster(strips(folder, FIELD_M, 1), setup=SETUP) as site:
        pid = site.live("zone")[0].process.pid
        for keys in [1, MILLION]:
            copy = f"SELECT kind, n::text, version, state FROM actors, generate_series(1, {keys - 1}) n WHERE key = '0'"
            psql(site.database, f"INSERT INTO actors {copy}; ANALYZE actors")
            with workers(site, 20, "ask", 300, keys) as report:
                watch(site)
                kib = resident_kib(pid)
            print(f"{psql(site.database, 'SELECT count(*) FROM actors').strip()} actors: {kib / 1024:.0f} MiB, {delays(report)}")


def rows(folder: Path) -> None:
    """Pages of 100 and ranks, at random places in a collection of a million rows."""
    with cluster(strips(folder, FIELD_M, 1), setup=SETUP) as site:
        start = time.monotonic()
        site.admin("command-actor", "tally", "0", json.dumps({"work": {"fill": MILLION}}))
        wait_for("the rows", lambda: site.total("zone_actor_messages_total") > MILLION / 1_000, 600)
        stored = psql(site.database, "SELECT count(*) FROM collection_rows").strip()
        print(f"{stored} rows written in {time.monotonic() - start:.0f} s")
        for work in ["page", "rank"]:
            with workers(site, 5, work, 20) as report:
                window = watch(site)[0]
            print(f"{work}: every read took under {slowest_read_ms(window):g} ms; {delays(report)}")


def chat(folder: Path) -> None:
    """1,000 players on two servers hear 20 lines a second."""
    with cluster(strips(folder, FIELD_M, 2), zones=2, setup=SETUP) as site:
        with workers(site, 1_000, "chat", 20, after_s=12) as report:
            windows = watch(site)
        print(f"{[window.after.players() for window in windows]} players, {delays(report)}, {late_ticks(windows)}")


CASES: dict[str, Callable[[Path], None]] = {case.__name__: case for case in [busy, idle, many, rows, chat]}


def main() -> None:
    """Runs the cases that are named, or all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    names = parser.parse_args().cases or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="tickmesh-shared-") as folder:
        for name in names:
            print(f"\n{name}: {CASES[name].__doc__}", flush=True)
            CASES[name](Path(folder))


if __name__ == "__main__":
    main()
