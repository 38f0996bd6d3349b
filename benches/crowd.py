#!/usr/bin/env python3
"""A crowd of real bots that all see each other, and twice the load that is carried. Usage: crowd.py [PLAYERS...]"""

import sys
import tempfile
import time
from pathlib import Path

from measure import Sample, Window
from rig import Cluster, Json, cluster, wait_for

OBSERVERS = 4
STEPS = ["far_tiers", "snapshot_rate", "logins"]


def steps_taken(site: Cluster) -> int:
    """How many of the overload's steps are in force."""
    metrics = site.live("zone")[0].metrics()
    return round(sum(metrics[f'zone_overloaded{{step="{step}"}}'] for step in STEPS))


def upsets(report: Json) -> str:
    """What must stay at zero."""
    return ", ".join(f"{report[key]} {key}" for key in ["disconnects", "corrections", "snaps"])


def carry(world: str, players: int) -> bool:
    """Prints what a crowd costs and sees, and says whether the zone gave nothing up for it."""
    with cluster(world) as site, site.bots(players, observers=0) as others:
        with site.bots(OBSERVERS, beside_others=True, link="rtt=40ms") as report:
            time.sleep(10)
            services = site.live("zone", "gateway")
            before, steps = [Sample(service) for service in services], 0
            for _ in range(15):
                time.sleep(1)
                steps = max(steps, steps_taken(site))
            zone, gateway = (Window(first, Sample(service)) for first, service in zip(before, services, strict=True))
        ticks = zone.gain("zone_player_ticks_total")
    print(
        f"{others['connected']} bots: {steps} steps of overload; a player-tick takes {zone.cpu_us() / ticks:.1f} µs in the "
        f"zone server and {gateway.cpu_us() / ticks:.1f} in the gateway; observers see {report['mean_visible']:.0f}, "
        f"the nearest {report['near_age_ticks']:.2f} ticks old and the oldest {report['far_age_ms']} ms, "
        f"at {report['down_kbit_s']:.0f} kbit/s; {upsets(others)}",
        flush=True,
    )
    return steps == 0


def overload(world: str, players: int) -> None:
    """As many again try to join a crowd, and leave after 20 s."""
    with cluster(world) as site, site.bots(players, observers=OBSERVERS) as report:
        time.sleep(5)
        with site.bots(players, beside_others=True, observers=0) as extra:
            steps = 0
            for _ in range(20):
                time.sleep(1)
                steps = max(steps, steps_taken(site))
        left_at = time.monotonic()
        wait_for("the end of the overload", lambda: steps_taken(site) == 0, 60)
        normal_s = time.monotonic() - left_at
    print(
        f"{players} bots and {extra['connected']} of as many more: {steps} steps of overload; the first had "
        f"{upsets(report)}, and the others {upsets(extra)}; normal {normal_s:.1f} s after those left"
    )


def main() -> None:
    """Measures each crowd, and overloads the largest that was carried."""
    with tempfile.TemporaryDirectory() as folder:
        world = Path(folder) / "crowd.toml"
        world.write_text("view_radius_m = 200\nlevel.builtin = 'field:140'\n")
        sizes = [int(size) for size in sys.argv[1:]] or [500, 750, 1000, 1250]
        if carried := [size for size in sizes if carry(str(world), size)]:
            overload(str(world), max(carried))


if __name__ == "__main__":
    main()
