#!/usr/bin/env python3
"""Zones that split and merge, and failover, with real processes. Usage: elastic.py [CASE...]"""

import signal
import sys
import time
from collections import Counter

from cluster import row
from rig import Cluster, cluster, psql, wait_for


def parts(site: Cluster) -> int:
    """How many the world's zones have together."""
    return len(site.admin("zones")["zones"])


def flock() -> None:
    """A crowd that crosses the field, and leaves."""
    with cluster("field", zones=3) as site:
        site.admin("settings", "--split-players", "100")
        counts, fullest = list[int](), list[int]()
        with site.bots(400, script="flock", observers=20) as report:
            for _ in range(90):
                time.sleep(1)
                zones = site.admin("zones")["zones"]
                counts.append(len(zones))
                fullest.append(max(zone["players"] for zone in zones))
        left_at = time.monotonic()
        wait_for("the merge", lambda: parts(site) == 1, 60)
        row(
            "400 in a flock",
            report,
            f"at most {max(counts)} parts; after 20 s none has over {max(fullest[20:])} players; "
            f"{site.total('zone_handoffs_total'):.0f} handoffs; merged {time.monotonic() - left_at:.0f} s after they left",
        )


def even() -> None:
    """A crowd all over the field."""
    for split_players in [100, 300]:
        with cluster("field", zones=3) as site:
            site.admin("settings", "--split-players", str(split_players))
            with site.bots(1000, observers=20) as report:
                time.sleep(40)
                zones, by_server = site.admin("zones")["zones"], Counter[str]()
                for zone in zones:
                    by_server[zone["server_id"]] += zone["players"]
            share = max(by_server.values()) / (by_server.total() / 3)
            more = f"{len(zones)} parts; the fullest server has {share:.2f} times its share of {by_server.total()}"
            row(f"1,000 spread evenly, split at {split_players}", report, more)


def failover() -> None:
    """Crashes, a freeze and a stall, each of the server that has the one zone."""
    with cluster("field", zones=2, gateways=2) as site:
        for verb, name, frozen_s in [
            *[("zone", "`kill -9`", 0)] * 3,
            *[("gateway", "`kill -9`", 0)] * 3,
            ("zone", "A freeze", 6),
            ("zone", "A stall of 1 s", 1),
        ]:
            with site.bots(200, link="rtt=40ms") as report:
                time.sleep(4)
                victim = max(site.live(verb), key=lambda service: service.metrics().get("zone_hosted", 0))
                before = site.admin("zones")["zones"][0]
                victim.process.send_signal(signal.SIGSTOP if frozen_s else signal.SIGKILL)
                time.sleep(frozen_s)
                victim.process.send_signal(signal.SIGCONT)
                time.sleep(4)
                after = site.admin("zones")["zones"][0]
            has_moved = any(before[key] != after[key] for key in ["generation", "hop"])
            row(f"{name} of a {verb}", report, "the zone moved" if has_moved else "nothing moved")
            if not frozen_s:
                site.start(verb)


def restart() -> None:
    """Every process is killed while every zone is split."""
    saved = "SELECT count(*) FROM entities WHERE id >= 4294967296 AND saved IS NOT NULL"
    with cluster("frontier", zones=3) as site:

        def owned() -> float:
            series = (item for zone in site.live("zone") for item in zone.metrics().items())
            return sum(value for name, value in series if name.startswith("zone_entities{"))

        before = (owned(), psql(site.database, saved).strip())
        for zone in site.admin("zones")["zones"]:
            site.admin("split", zone["name"])
        for service in site.live("control", "zone", "gateway"):
            service.process.kill()
            service.process.wait()
        site.start("control", site.controls[0])
        for verb in ["zone"] * 3 + ["gateway"]:
            site.start(verb)
        wait_for("the parts", lambda: all(zone["running"] for zone in site.admin("zones")["zones"]))
        time.sleep(8)
        after = (owned(), psql(site.database, saved).strip())
        print(f"A restart of everything in {parts(site)} parts: entities and rows were {before}, and are {after}")


def main() -> None:
    """Runs the cases that were named, or all."""
    cases = {case.__name__: case for case in [flock, even, failover, restart]}
    if unknown := set(sys.argv[1:]) - set(cases):
        sys.exit(f"error: there is no case {unknown.pop()!r}; give some of {', '.join(cases)}")
    print("| Case | Disconnects | Corrections | Snaps | Longest gap, ms | |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or cases:
        cases[name]()


if __name__ == "__main__":
    main()
