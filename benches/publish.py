#!/usr/bin/env python3
"""What a publish costs players and designers. Usage: publish.py crowd | large | saves LEVEL..."""

import base64
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import levels
from rig import BINARY, CheckError, Cluster, Json, Setup, bench, cluster, get, wait_for

LIBRARY = Path(BINARY).with_name("libtickmesh_client.so")
BOTS, CRATES, SAVES = 200, 400, 5
FIELD_M = 240
WORLD_CHANGED = 16


def write_world(path: Path, zones: int, rest: str = "", has_pillar: bool = False) -> str:
    """A floor in strips, with crates. The pillar stands outside the zones, where no bot comes."""
    half, width = FIELD_M / 2, FIELD_M / zones
    floor = "".join(f"v {x * (half + 9)} 0 {z * (half + 9)}\n" for x, z in [(-1, -1), (-1, 1), (1, 1), (1, -1)])
    pillar = f"v {half + 5} 0 0\nv {half + 6} 0 0\nv {half + 5} 3 0\nf 5 6 7\n" if has_pillar else ""
    path.with_suffix(".obj").write_text(f"{floor}f 1 2 3 4\n{pillar}")
    strips = (
        f"[[zones]]\nname = 'z{n}'\nmin = [{n * width - half}, {-half}]\nmax = [{(n + 1) * width - half}, {half}]\n"
        for n in range(zones)
    )
    tables = "".join([*strips, *levels.markers("crate", CRATES, FIELD_M - 10)])
    path.write_text(f"level.path = '{path.stem}.obj'\n{rest}\n{tables}")
    return str(path)


def entities(site: Cluster) -> float:
    """What the zones own, beside players."""
    series = [item for zone in site.live("zone") for item in zone.metrics().items()]
    signs = {"zone_entities": 1, "zone_players": -1}
    return sum(value * signs.get(name.partition("{")[0], 0) for name, value in series)


def publish_under(site: Cluster, event: str, worlds: list[str], bots: int) -> None:
    """Prints a row for some publishes."""
    with site.bots(bots, world="server", script="cross") as report:
        time.sleep(5)
        late, counts, spans = site.total("zone_late_ticks_total"), [entities(site)], []
        for world in worlds:
            start = time.monotonic()
            site.admin("world", "publish", world)
            spans.append(f"{time.monotonic() - start:.1f}")
            time.sleep(4)
            counts.append(entities(site))
        late = site.total("zone_late_ticks_total") - late
    keys = ["disconnects", "corrections", "snaps", "max_snapshot_gap_ms", "world_changes"]
    cells = [
        event,
        *(report[key] for key in keys),
        int(late),
        ", ".join(f"{it:.0f}" for it in counts),
        ", ".join(spans),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head() -> None:
    """Of those rows."""
    print(
        "| Publish | Disconnects | Corrections | Snaps | Longest gap, ms | Changes | Late ticks | Entities | Took, s |"
    )


def crowd(folder: Path) -> None:
    """Under 200 bots on two zone servers."""
    four = write_world(folder / "four.toml", 4)
    changed = write_world(folder / "changed.toml", 4, "movement = { walk_speed_m_s = 6, jump_speed_m_s = 7 }", True)
    print_head()
    with cluster(four, zones=2, setup=Setup(has_web=True)) as site:
        publish_under(site, "A level and tuning, and back", [changed, four], BOTS)
        publish_under(site, "Four zones to six, and back", [write_world(folder / "six.toml", 6), four], BOTS)


def load_s(path: Path) -> float:
    """How long a client takes to load a world."""
    library, world, start = ctypes.CDLL(str(LIBRARY)), c_void_p(), time.monotonic()
    if library.tickmesh_world_load(bytes(path), byref(world)):
        raise CheckError(f"{path} did not load")
    span = time.monotonic() - start
    library.tickmesh_world_free(world)
    return span


def large(folder: Path) -> None:
    """A level of 2,000,000 triangles."""
    glb, pack = levels.hills_glb(folder / "hills.glb", 1_000), folder / "hills.pack"
    subprocess.run([BINARY, "world", "pack", glb, "--out", pack], check=True, capture_output=True)
    for path in [glb, pack]:
        print(
            f"{path.name}: {path.stat().st_size / 1e6:.1f} MB, loads in {statistics.median(map(load_s, [path] * 5)):.2f} s"
        )
    print_head()
    with cluster(str(levels.hills_glb(folder / "small.glb", 200)), setup=Setup(has_web=True)) as site:
        publish_under(site, "2,000,000 triangles", [str(pack)], 20)


class Follower:
    """A client of the C library that has no world of its own."""

    def __init__(self, token: bytes) -> None:
        self.library, self.handle = ctypes.CDLL(str(LIBRARY)), c_void_p()
        connect = self.library.tickmesh_client_connect_following
        if connect(None, token, c_size_t(len(token)), None, c_size_t(0), None, byref(self.handle)):
            raise CheckError("the client did not connect")

    def play(self, limit_s: float, until: int | None = None) -> None:
        """Runs frames until an event of a type comes, or else for a time."""
        controls, event = ctypes.create_string_buffer(52), (ctypes.c_uint32 * 12)()
        deadline = time.monotonic() + limit_s
        while time.monotonic() < deadline:
            self.library.tickmesh_client_update(self.handle, controls, c_size_t(ctypes.sizeof(controls)))
            while not self.library.tickmesh_client_poll_event(self.handle, event, c_size_t(48)) and event[0]:
                if event[0] == until:
                    return
            time.sleep(0.005)
        if until is not None:
            raise CheckError(f"no event of type {until} came in {limit_s} s")


def saves(folder: Path, level: Path) -> None:
    """From each save of another scale, which changes every triangle, until a client steps in it."""

    def save(scale: float) -> None:
        (folder / "saved.toml").write_text(f"[level]\npath = {json.dumps(str(level.resolve()))}\nscale = {scale}\n")

    save(1)
    with bench(BINARY, 300) as rig:
        grpc, http, spans = rig.address(), rig.address(), []
        flags = {"data": rig.folder / "data", "udp": "127.0.0.1:0", "grpc": grpc, "http": http}
        rig.tickmesh("dev", "dev", world=folder / "saved.toml", **flags)
        wait_for("dev", lambda: get(f"http://{http}/readyz"))
        issued: Json = json.loads(
            subprocess.check_output([BINARY, "admin", "--control", grpc, "--json", "token", "a", "a"])
        )
        client = Follower(base64.b64decode(issued["token"]))
        client.play(3)
        for count in range(1, SAVES + 1):
            start = time.monotonic()
            save(1 + count / 100)
            client.play(60, WORLD_CHANGED)
            spans.append(time.monotonic() - start)
            client.play(1)
    print(f"| `{level.name}` | {statistics.median(spans):.2f} | {max(spans):.2f} |", flush=True)


def main() -> None:
    """Runs the case that was named."""
    with tempfile.TemporaryDirectory() as folder:
        # No mesh or pack is at hand from an earlier run.
        os.environ["XDG_CACHE_HOME"] = folder
        match sys.argv[1:]:
            case ["crowd"]:
                crowd(Path(folder))
            case ["large"]:
                large(Path(folder))
            case ["saves", *paths] if paths:
                print("| Level | Median, s | Longest, s |")
                for path in paths:
                    saves(Path(folder), Path(path))
            case _:
                sys.exit(f"error: {__doc__}")


if __name__ == "__main__":
    main()
