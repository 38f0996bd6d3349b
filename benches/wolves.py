#!/usr/bin/env python3
"""Measures one zone of 100,000 wolves, asleep and with 200 hunters. Usage: wolves.py"""

import tempfile
import time
from pathlib import Path

import levels
from measure import Sample, Window
from rig import CheckError, Cluster, cluster, pass_p99_ms, psql, resident_kib, wait_for

WOLVES = 100_000
HUNTERS = 200
# One wolf in each square of 22 m, so that some are always within a hunter's reach.
FIELD_M = 7_000
WARM_UP_S, WINDOW_S = 15, 30


def world(path: Path, wolves: int) -> str:
    """Writes a field of wolves. Each hunter starts apart, and so wakes wolves of its own."""
    spawns = (
        f"[[spawns]]\nposition = [{x + width / 2:.2f}, 0.1, {z + width / 2:.2f}]\n"
        for x, z, width in levels.squares(HUNTERS, FIELD_M - 500)
    )
    return str(levels.field(path, FIELD_M, [*spawns, *levels.markers("wolf", wolves, FIELD_M - 10)]))


def asleep_kib(site: Cluster, wolves: int) -> int:
    """The memory of the zone server, once its wolves all sleep and are saved."""
    wait_for("sleep", lambda: site.total('zone_sleeping_entities{zone="main"}') == wolves, 120)
    stored = "SELECT count(*) FROM entities WHERE id >= 4294967296 AND tick > 0"
    wait_for("the saves", lambda: int(psql(site.database, stored)) == wolves, 120)
    return resident_kib(site.live("zone")[0].process.pid)


def hunt(site: Cluster) -> None:
    """Has the hunters play, and prints what that cost."""
    zone = site.live("zone")[0]
    with site.bots(HUNTERS, script="hunt") as report:
        time.sleep(WARM_UP_S)
        before = Sample(zone)
        time.sleep(WINDOW_S)
        window = Window(before, Sample(zone))
    after, seconds = window.after.metrics, window.after.at - before.at
    awake = after['zone_entities{zone="main"}'] - after['zone_sleeping_entities{zone="main"}'] - window.after.players()
    total = '{phase="total"}'
    print(
        f"{window.after.players()} hunters, {awake:.0f} wolves awake: "
        f"{window.gain(f'zone_pass_seconds_count{total}') / seconds:.1f} Hz, "
        f"a pass takes {1000 * window.mean('zone_pass_seconds', total):.1f} ms, "
        f"p99 under {pass_p99_ms(before.metrics, after):g} ms, {window.gain('zone_late_ticks_total'):.0f} late ticks\n"
        f"{report['kills']} kills, {report['bites']} bites, {report['disconnects']} disconnects"
    )
    if not report["kills"] or not report["bites"] or window.after.players() != HUNTERS:
        raise CheckError(f"the bots hardly hunted: {report}")


def main() -> None:
    """Compares the zone server's memory with that of the same field with one wolf."""
    with tempfile.TemporaryDirectory(prefix="tickmesh-wolves-") as folder:
        with cluster(world(Path(folder) / "one.toml", 1)) as site:
            empty_kib = asleep_kib(site, 1)
        with cluster(world(Path(folder) / "all.toml", WOLVES)) as site:
            print(f"{(asleep_kib(site, WOLVES) - empty_kib) / WOLVES:.2f} KiB for each sleeping wolf", flush=True)
            hunt(site)


if __name__ == "__main__":
    main()
