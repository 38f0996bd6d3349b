#!/usr/bin/env python3
"""Measures play at ten times the usual sizes, and refusals past the limits. Usage: limits.py [EXPERIMENT...]"""

import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import levels
import refusals
from capped import capped
from rig import BINARY, CheckError, Cluster, Json, cluster, cpu_s, pass_p99_ms, peak_mib, program, psql, wait_for

BOTS = 20
PLAY_S = 6
CALM_S = 5
CHARACTERS = 100_000
# On a field of this side, 20,000 entities fill each view to about the crowd limit.
FIELD_M = 1000
FLOOD_PER_S, FLOOD_S = 20_000, 15

# Copies the characters that have played. The copies are named as the next run of bots names its own.
STORE_CHARACTERS = f"""
CREATE TEMPORARY VIEW copies AS SELECT n, n + {BOTS} + 1 AS id FROM generate_series(0, {CHARACTERS - 1}) AS n;
INSERT INTO characters SELECT id, 'bot-2-' || n, 'bot-' || n, 0 FROM copies;
INSERT INTO entities SELECT copies.id, generation, hop, tick, zone, zone_generation, session, saved
    FROM copies JOIN entities ON entities.id = n % {BOTS} + 1;
UPDATE counters SET value = (SELECT max(id) FROM characters) WHERE name = 'character';
INSERT INTO transfers SELECT 'gift:' || n, 0, 1 FROM copies;
INSERT INTO moves SELECT 'gift:' || n, 0, n, 'character:1', 'character:' || id, 'gold', 1 FROM copies;
INSERT INTO balances SELECT 'character:' || id, 'gold', 1, 1 FROM copies;
INSERT INTO bans SELECT 'banned-' || n, 'a reason' FROM copies;
ANALYZE;
"""


def play(site: Cluster, count: int = BOTS, script: str = "walk") -> Json:
    """Has bots play, prints what that cost, and fails unless they played as on any other level."""
    zone = site.live("zone")[0]
    with site.bots(count, script=script) as report:
        before, used_s = zone.metrics(), cpu_s(zone.process.pid)
        time.sleep(PLAY_S)
        after, used_s = zone.metrics(), cpu_s(zone.process.pid) - used_s
    gain = {name: after[name] - before[name] for name in after}
    total_s, passes = (gain[f'zone_pass_seconds_{it}{{phase="total"}}'] for it in ["sum", "count"])
    print(
        f"  {count} bots, in within {report['login_s']:.1f} s: {report['corrections']} corrections in "
        f"{report['checks']} checks, {report['snaps']} snaps, {report['handoffs']} handoffs, "
        f"{report['mean_visible']:.0f} in view, {report['snapshots_per_s']:.1f} snapshots a second, "
        f"longest gap {report['max_snapshot_gap_ms']} ms\n"
        f"  a pass takes {1000 * total_s / passes:.2f} ms, p99 under {pass_p99_ms(before, after):g} ms; "
        f"{gain['zone_late_ticks_total']:.0f} late ticks; a zone server uses {used_s / PLAY_S:.0%} of a core\n"
        f"  peak MiB: {', '.join(f'{it.verb} {peak_mib(it.process.pid):.0f}' for it in site.live('control', 'zone'))}",
        flush=True,
    )
    faults = {key: report[key] for key in ["corrections", "disconnects"]}
    faults |= {name: site.total(f"zone_{name}_total") for name in ["failed_checkpoints", "failed_rows"]}
    faults |= {"skipped_ticks": gain["zone_skipped_ticks_total"], "absent": count - report["connected"]}
    if any(faults.values()):
        raise CheckError(f"play went wrong: {faults} {report['desyncs']}")
    if report["mean_distance_m"] < PLAY_S or report["checks"] < count * PLAY_S:
        raise CheckError(f"the bots hardly played: {report}")
    return report


def restart(site: Cluster) -> None:
    """Stops control and the zone servers, and prints how long new ones take until control lists every zone as running."""
    old = site.live("zone")
    exit_s = max(service.terminate() for service in old + site.live("control"))
    start = time.monotonic()
    site.start("control", site.controls[0])
    for _ in old:
        site.launch("zone")
    wait_for("the zones", lambda: all(zone["running"] for zone in site.admin("zones")["zones"]))
    print(f"  slowest exit {exit_s:.1f} s; every zone is held {time.monotonic() - start:.1f} s after a new start")


def triangles(path: Path) -> None:
    """Loads a level of 2 million triangles, and walks on it."""
    loaded = capped([program(BINARY), "world", "check", path.name], path.parent)
    if "2000000 triangles" not in loaded.output:
        sys.exit(f"error: the level did not load: {loaded}")
    print(f"  {path.stat().st_size / 2**20:.0f} MiB load in {loaded.seconds:.1f} s and {loaded.peak_mib:.0f} MiB")
    with cluster(str(path), limit_s=120) as site:
        play(site)


def obj(folder: Path) -> None:
    """2 million triangles, as OBJ."""
    triangles(levels.hills_obj(folder / "hills.obj", 1000))


def glb(folder: Path) -> None:
    """2 million triangles, as GLB."""
    triangles(levels.hills_glb(folder / "hills.glb", 1000))


def zones(folder: Path) -> None:
    """256 zones of 100 m on two zone servers, with bots that cross their borders."""
    with cluster(str(levels.field(folder / "zones.toml", 1600, levels.zones(256, 1600))), 2, limit_s=120) as site:
        if (hosted := site.total("zone_hosted")) != 256:
            raise CheckError(f"{hosted:.0f} zones run")
        if not play(site, script="cross")["handoffs"]:
            raise CheckError("no bot crossed a border")
        restart(site)


def characters(_: Path) -> None:
    """100,000 stored characters, as many bans, and as many entries in one character's history."""
    with cluster("frontier", limit_s=120) as site:
        with site.bots(BOTS):
            pass
        saved = "SELECT count(*) FROM entities JOIN characters USING (id) WHERE saved IS NOT NULL AND session IS NULL"
        wait_for("the first characters to be saved", lambda: int(psql(site.database, saved)) == BOTS)
        psql(site.database, STORE_CHARACTERS)
        restart(site)
        play(site, 100)
        if int(psql(site.database, "SELECT count(*) FROM characters")) != CHARACTERS + BOTS:
            raise CheckError("the bots made new characters, and did not load stored ones")
        for verb, key, least in [
            (f"characters bot-2-{CHARACTERS - 1}", "characters", 1),
            ("ledger 1", "entries", 1000),
            (f"ledger 1 --limit {CHARACTERS}", "entries", CHARACTERS),
            ("bans", "bans", CHARACTERS),
        ]:
            start = time.monotonic()
            items = site.admin(*verb.split())[key]
            print(f"  `admin {verb}` lists {len(items)} in {time.monotonic() - start:.2f} s")
            if len({str(item) for item in items}) != least:
                raise CheckError(f"it should have listed {least}, each once")


def holds_its_tick(site: Cluster) -> bool:
    """Whether some seconds pass with no tick skipped. A zone refuses logins for a while after it has fallen behind."""
    skipped = site.total("zone_skipped_ticks_total")
    time.sleep(CALM_S)
    return site.total("zone_skipped_ticks_total") == skipped


def entities(folder: Path, kind: str, count: int) -> None:
    """Plays in one zone in which there is an entity at each marker, and restarts it."""
    world = levels.field(folder / "entities.toml", FIELD_M, levels.markers(kind, count, FIELD_M - 10))
    with cluster(str(world), limit_s=120) as site:
        stored = "SELECT count(*) FROM entities WHERE id >= 4294967296 AND tick > 0"
        wait_for(f"{count} entities to be saved", lambda: int(psql(site.database, stored)) == count)
        wait_for("the zone to settle", lambda: holds_its_tick(site))
        play(site)
        restart(site)
        wait_for(f"{count} entities", lambda: site.total('zone_entities{zone="main"}') == count)


def props(folder: Path) -> None:
    """20,000 pick-ups in one zone."""
    entities(folder, "pickup", 20_000)


def bodies(folder: Path) -> None:
    """20,000 crates in one zone."""
    entities(folder, "crate", 20_000)


def creatures(folder: Path) -> None:
    """20,000 creatures in one zone, half of them walking."""
    entities(folder, "creature", 20_000)


def hoard(folder: Path) -> None:
    """100,000 pick-ups in one zone."""
    entities(folder, "pickup", 100_000)


def send_garbage(address: str, token: bytes) -> None:
    """Sends random datagrams and forged requests to the gateway from 100 ports, by the clock."""
    rng, (host, port), start = random.Random(1), address.split(":"), time.monotonic()
    # A request's clear part is the token's version, protocol and expiry.
    forged = [b"\0" + token[:21] + token[29:37] + rng.randbytes(24 + 1024) for _ in range(499)]
    datagrams = forged + [rng.randbytes(rng.randrange(1400)) for _ in range(500)]
    sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(100)]
    for sent in range(FLOOD_PER_S * FLOOD_S):
        sockets[sent % len(sockets)].sendto(datagrams[sent % len(datagrams)], (host, int(port)))
        if sent % 100 == 0:
            time.sleep(max(0, start + sent / FLOOD_PER_S - time.monotonic()))
    print(f"  sent {FLOOD_PER_S * FLOOD_S / (time.monotonic() - start):.0f} datagrams a second for {FLOOD_S} s")


def flood(folder: Path) -> None:
    """20,000 malformed or forged datagrams a second, while bots log in and play."""
    with cluster("field", limit_s=120) as site, ThreadPoolExecutor() as pool:
        gateway, log = site.live("gateway")[0], site.rig.folder / "gateway.log"
        command = [BINARY, "admin", "token", "a", "a", "--out", str(folder / "token")]
        subprocess.run(command, env=site.rig.environment, check=True, capture_output=True)
        mib, logged = peak_mib(gateway.process.pid), log.stat().st_size
        sender = pool.submit(send_garbage, gateway.address, (folder / "token").read_bytes())
        play(site)
        sender.result()
        dropped = sum(value for name, value in gateway.metrics().items() if name.startswith("gateway_dropped_total"))
        print(
            f"  the gateway dropped {dropped:.0f}, logged {log.stat().st_size - logged} bytes, "
            f"and its peak grew from {mib:.0f} to {peak_mib(gateway.process.pid):.0f} MiB"
        )
        if dropped < FLOOD_PER_S * FLOOD_S / 2:
            raise CheckError("most of the flood never reached the gateway")


def main() -> None:
    """Runs the experiments that were named, or all, up to the first that fails."""
    known: list[Callable[[Path], None]] = [obj, glb, zones, characters, props, bodies, creatures, hoard, flood]
    experiments = {it.__name__: it for it in [*known, refusals.flags, refusals.api, refusals.files]}
    if unknown := set(sys.argv[1:]) - set(experiments):
        sys.exit(f"error: there is no experiment {unknown.pop()!r}; give some of {', '.join(experiments)}")
    for name in sys.argv[1:] or experiments:
        print(f"{name}: {experiments[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="tickmesh-limits-") as folder:
            experiments[name](Path(folder))


if __name__ == "__main__":
    main()
