#!/usr/bin/env python3
"""The cost of a player: tickmesh, the floor, lightyear and bevy_replicon side by side; then tickmesh's hard cases."""

import argparse
import json
import math
import os
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import WARM_UP_S, WINDOW_S, headcount, measure
from rig import BINARY, ROOT, Json, bench, cluster, cpu_s, strips, wait_for

PEERS = Path(os.environ.get("TICKMESH_BENCH_PEERS", ROOT / "benches/peers/target"))
FLOOR = str(ROOT / "target/release/examples/floor")
COLOURS = {"floor": "#8a94a0", "tickmesh": "#1f8a5b", "lightyear": "#c9833a", "replicon": "#c9833a"}


def side_m(players: int) -> int:
    """The side of a field with the density of 1,000 players on 396 m."""
    return round(396 * math.sqrt(players / 1000))


def other(name: str, players: int, like: Json) -> Json:
    """A peer, or the floor with packets of the sizes in `like`."""
    with bench(BINARY, 120) as rig:
        udp = rig.address(socket.SOCK_DGRAM)
        if name == "floor":
            commands = [
                [FLOOR, side, udp, str(players), str(round(like[way])), "90"]
                for side, way in [("server", "down"), ("bots", "up")]
            ]
        else:
            peer, shared = str(PEERS / "release" / name), ["--udp", udp, "--duration", "90"]
            commands = [
                [peer, "server", *shared, "--side", str(side_m(players)), "--max-clients", str(players)],
                [peer, "bots", *shared, "--count", str(players)],
            ]
        server = rig.start("server", *commands[0])

        def lines() -> list[Json]:
            return [
                json.loads(line)
                for line in (rig.folder / "server.log").read_text().split("\n")[:-1]
                if line.startswith("{")
            ]

        def sample() -> tuple[Json, float, float]:
            count = len(lines())
            while len(lines()) == count:
                time.sleep(0.005)
            return lines()[-1], cpu_s(server.pid), time.monotonic()

        wait_for("the server", lines)
        rig.start("bots", *commands[1])
        wait_for("the bots", lambda: lines()[-1]["clients"] >= players, 60)
        time.sleep(WARM_UP_S)
        before, cpu, start = sample()
        time.sleep(WINDOW_S - 0.5)
        after, cpu_after, end = sample()
    ticks, player_ticks, down = (after[key] - before[key] for key in ["ticks", "player_ticks", "bytes_down"])
    return {"us": (cpu_after - cpu) * 1e6 / player_ticks, "hz": ticks / (end - start), "down": down / player_ticks}


def details(world: str, players: int, run: Json) -> str:
    """A row with what would show a cheat."""
    case = f"`{world}`, {headcount(run['playing'], players)}"
    cells = (
        "{us:.1f} | {hz:.1f} | {p99_ms:g} | {down:.0f} / {up:.0f} | {datagrams:.2f} | {kib:.0f} | {mean_visible:.0f}"
    )
    return f"| {case} | {cells} | {{corrections}} | {{snapshots_per_s:.1f}} | {{mean_entity_age_ticks:.2f}} |".format(
        **run
    )


def chart(costs: dict[tuple[int, str], float]) -> str:
    """A bar for each server and count, as SVG."""
    scale, parts = 440 / max(costs.values()), []
    for index, ((players, name), us) in enumerate(costs.items()):
        y = 40 + 24 * index + 14 * (index // len(COLOURS))
        parts.append(f'<text x="190" y="{y + 14}" text-anchor="end">{name}, {players} players</text>')
        parts.append(f'<rect x="200" y="{y}" width="{us * scale:.0f}" height="18" fill="{COLOURS[name]}"/>')
        parts.append(f'<text x="{206 + us * scale:.0f}" y="{y + 14}">{us:.1f}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{70 + 24 * len(costs)}" font-family="sans-serif" font-size="13">'
    title = '<rect width="100%" height="100%" fill="white"/><text x="200" y="24" font-weight="bold">CPU µs per player-tick</text>'
    return "\n".join([head, title, *parts, "</svg>\n"])


def compare(counts: list[int], rounds: int) -> tuple[dict[tuple[int, str], float], list[str]]:
    """Prints the medians of each server at each count. Returns them, and tickmesh's rows of details."""
    costs, rows = {}, []
    print(
        "| Players | Server | CPU µs per player-tick | Times tickmesh | Hz | Bytes down per client-tick |\n|---|---|---|---|---|---|"
    )
    for players in counts:
        runs: dict[str, list[Json]] = {name: [] for name in COLOURS}
        for _ in range(rounds):
            runs["tickmesh"].append(measure(f"field:{side_m(players)}", players))
            for name in [name for name in COLOURS if name != "tickmesh"]:
                runs[name].append(other(name, players, runs["tickmesh"][-1]))
        ours = sorted(runs["tickmesh"], key=lambda run: float(run["us"]))[rounds // 2]
        rows.append(details("field", players, ours))
        for name, all_runs in runs.items():
            us, hz, down = (statistics.median(run[key] for run in all_runs) for key in ["us", "hz", "down"])
            count = headcount(min(run.get("playing", players) for run in all_runs), players)
            print(f"| {count} | {name} | {us:.1f} | {us / ours['us']:.2f} | {hz:.1f} | {down:.0f} |", flush=True)
            costs[players, name] = us
    return costs, rows


def hard_cases(rows: list[str], rounds: int) -> None:
    """tickmesh alone. The case that fills the machine is shown for every round."""
    print(
        "\n| Case | µs | Hz | Pass p99 under, ms | Bytes down / up | Datagrams | KiB a player | In view | Corrections | Snapshots/s | Age |"
    )
    print("|---" * 11 + "|", *rows, sep="\n")
    # frontier is 320 m square, so 653 players have the density of `field`.
    for world, players in [
        *rounds * [("field", 1500)],
        ("field:320", 653),
        ("frontier", 653),
    ]:
        print(details(world, players, measure(world, players)), flush=True)
    with tempfile.TemporaryDirectory() as folder, cluster(strips(Path(folder), 1600, 16)) as site:
        pids = [service.process.pid for service in site.live("zone", "gateway")]
        cpu = sum(map(cpu_s, pids))
        time.sleep(15)
        print(f"\n16 empty zones and their gateway: {(sum(map(cpu_s, pids)) - cpu) / 15:.1%} of a core")
    sim = [BINARY, "sim", "--world", "field", "--count", "1000", "--duration", "5s", "--json"]
    error_m = json.loads(subprocess.run(sim, check=True, capture_output=True).stdout)["max_update_error_m"]
    print(f"largest error of a replicated position, from the simulator: {100 * error_m:.2f} cm")


def main() -> None:
    """Builds everything, and measures it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, nargs="*", default=[250, 1000], help="counts to compare at, up to 1024")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 10, 2))
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    options = parser.parse_args()
    build = ["cargo", "build", "--release", "--locked"]
    subprocess.run([*build, "--workspace", "--bin", "tickmesh", "--example", "floor"], cwd=ROOT, check=True)
    subprocess.run([*build, "--target-dir", str(PEERS)], cwd=ROOT / "benches/peers", check=True)
    costs, rows = compare(options.players, options.rounds)
    if options.chart:
        options.chart.write_text(chart(costs))
    hard_cases(rows, options.rounds)


if __name__ == "__main__":
    main()
