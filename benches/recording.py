#!/usr/bin/env python3
"""What recording costs, and whether a real cluster's recordings replay. Usage: recording.py [CASE...]"""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import Sample, Window
from rig import Cluster, Json, Setup, cluster, resident_kib

SCRIPTS = {
    "haven": "walk,romp,cross,flock,duel,brawl,trade,quest,abilities,skirmish,ride,hunt,market",
    "frontier": "cross,brawl,fly,trade",
}


def record(site: Cluster, zone: str, *flags: str) -> Path:
    """Fetches a zone's recording."""
    file = site.rig.folder / f"{zone.replace('/', '-')}.tmrec"
    site.admin("record", zone, "--out", str(file), *flags)
    return file


def replay(binary: str, file: Path) -> Json:
    """The report of a replay, with how long it took."""
    start = time.monotonic()
    output = subprocess.run([binary, "replay", str(file), "--json"], check=False, stdout=subprocess.PIPE).stdout
    return dict(json.loads(output), seconds=time.monotonic() - start)


def cost() -> None:
    """One zone of 1,000 players, with recording off and on in turn.

    The machine's speed drifts by more than recording costs, so the gateway, whose work stays the same, is the yardstick.
    """
    with cluster("field") as site:
        site.admin("settings", "--recording-mib", "0", "--max-parts", "1")
        zone, gateway, name = site.live("zone")[0], site.live("gateway")[0], site.admin("zones")["zones"][0]["name"]
        with site.bots(1000, observers=0):
            time.sleep(8)
            empty_kib, ratios = resident_kib(zone.process.pid), {0: list[float](), 24: list[float]()}
            for mib, span_s in [(0, 10), (24, 21)] * 5 + [(0, 10), (24, 82)]:
                site.admin("settings", "--recording-mib", str(mib))
                samples = Sample(zone), Sample(gateway)
                time.sleep(span_s)
                window, yardstick = Window(samples[0], Sample(zone)), Window(samples[1], Sample(gateway))
                ratios[mib].append(window.cpu_us() / yardstick.cpu_us())
                print(
                    f"{mib} MiB for {span_s} s: {window.cpu_us() / window.gain('zone_player_ticks_total'):.2f} µs a player-tick, "
                    f"{ratios[mib][-1]:.3f} times the gateway's CPU, {window.gain('zone_late_ticks_total'):.0f} late ticks",
                    flush=True,
                )
            grown_mib, before = (resident_kib(zone.process.pid) - empty_kib) / 1024, Sample(zone)
            file = record(site, name)
            time.sleep(1)
            late = Window(before, Sample(zone)).gain("zone_late_ticks_total")
        report = replay(site.rig.binary, file)
        off, on = (statistics.median(ratios[mib]) for mib in ratios)
        print(
            f"Recording adds {on / off - 1:.1%} to the zone server's CPU, and {(on - off) / (1 + off):.1%} to that of both. "
            f"Memory grew by {grown_mib:.0f} MiB. "
            f"Fetching {file.stat().st_size / 2**20:.1f} MiB made {late:.0f} ticks late. Its {report['ticks']} ticks replay at "
            f"{report['ticks'] / 30 / report['seconds']:.1f} times real time, with {report['mismatches']} mismatches."
        )


def scripts() -> None:
    """Every script, through handoffs, a split and a publish. The debug build replays them too."""
    debug = Path(__file__).parents[1] / "target/debug/tickmesh"
    for world, names in SCRIPTS.items():
        with cluster(world, zones=2, setup=Setup(has_web=True)) as site, ThreadPoolExecutor(16) as pool:
            with site.bots(52, script=names, world="server"):
                zones = [zone["name"] for zone in site.admin("zones")["zones"]]
                fetches = [pool.submit(record, site, zone, "--for", "30s") for zone in zones]
                time.sleep(5)
                part = site.admin("split", zones[0])["zones"][1]["name"]
                fetches.append(pool.submit(record, site, part, "--for", "15s"))
                time.sleep(12)
                site.admin("world", "publish", "field")
                files = [fetch.result() for fetch in fetches]
            for binary in [site.rig.binary, str(debug)]:
                reports = [replay(binary, file) for file in files]
                ticks, mismatches = (sum(report[key] for report in reports) for key in ["ticks", "mismatches"])
                print(f"{world}, {Path(binary).parent.name}: {len(files)} files, {ticks} ticks, {mismatches} mismatches")


def main() -> None:
    """Runs the cases that were named, or all."""
    cases = {case.__name__: case for case in [cost, scripts]}
    if unknown := set(sys.argv[1:]) - set(cases):
        sys.exit(f"error: there is no case {unknown.pop()!r}; give some of {', '.join(cases)}")
    for name in sys.argv[1:] or cases:
        cases[name]()


if __name__ == "__main__":
    main()
