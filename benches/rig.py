"""A real cluster on loopback, for the benchmarks. It needs Linux, psql, and TICKMESH_TEST_DATABASE."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "checks"))

from loopback import Bench, CheckError, as_options, bench, get, program, wait_for

__all__ = [
    "BINARY",
    "CURRENT",
    "ROOT",
    "CheckError",
    "Cluster",
    "Json",
    "Service",
    "Setup",
    "bench",
    "cluster",
    "cpu_s",
    "get",
    "pass_p99_ms",
    "peak_mib",
    "program",
    "psql",
    "resident_kib",
    "strips",
    "wait_for",
]

Json = dict[str, Any]
BINARY = os.environ.get("TICKMESH_BENCH_BINARY", str(ROOT / "target/release/tickmesh"))


def cpu_s(pid: int) -> float:
    """User and system time of a process."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_kib(pid: int) -> int:
    """Resident memory of a process."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024


def peak_mib(pid: int) -> float:
    """The most resident memory that a process has had."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def psql(url: str, sql: str) -> str:
    """Runs SQL."""
    return subprocess.run([program("psql"), url, "-qAtc", sql], check=True, capture_output=True, text=True).stdout


@dataclass(frozen=True)
class Setup:
    """What a cluster runs."""

    binary: str = BINARY
    bots_binary: str = BINARY
    # By default, a zone server has one for each core.
    zone_threads: int | None = None
    # Whether gateways serve worlds.
    has_web: bool = False


CURRENT = Setup()


@dataclass
class Service:
    """One running process of the cluster."""

    verb: str
    process: subprocess.Popen[bytes]
    http: str
    address: str

    def metrics(self) -> dict[str, float]:
        """Its series, without the prefix."""
        lines = (line.rsplit(" ", 1) for line in get(f"http://{self.http}/metrics").splitlines() if line[0] != "#")
        return {name.removeprefix("tickmesh_"): float(value) for name, value in lines}

    def terminate(self) -> float:
        """Stops it as Kubernetes would, and returns how long that took."""
        start = time.monotonic()
        self.process.terminate()
        if self.process.wait(30) != 0:
            raise CheckError(f"a {self.verb} did not exit with 0")
        return time.monotonic() - start


class Cluster:
    """Control, zone servers and gateways as separate processes."""

    def __init__(self, rig: Bench, database: str, world: str, setup: Setup) -> None:
        self.rig = rig
        self.bots_binary = program(setup.bots_binary)
        self.database = database
        self.has_web = setup.has_web
        self.controls = [rig.address(), rig.address()]
        self.services: list[Service] = []
        self.runs = 0
        rig.environment.update(
            TICKMESH_SECRET=secrets.token_hex(32),
            TICKMESH_API_KEY=rig.key,
            TICKMESH_DATABASE=database,
            TICKMESH_WORLD=world,
            TICKMESH_JSON="true",
            TICKMESH_CONTROL=",".join(self.controls),
        )
        if setup.zone_threads:
            rig.environment["TICKMESH_THREADS"] = str(setup.zone_threads)

    def launch(self, verb: str, address: str = "") -> Service:
        """Starts a service."""
        flag, kind = ("udp", socket.SOCK_DGRAM) if verb == "gateway" else ("grpc", socket.SOCK_STREAM)
        http, address = self.rig.address(), address or self.rig.address(kind)
        flags = {flag: address} | ({"web": self.rig.address()} if verb == "gateway" and self.has_web else {})
        self.services.append(Service(verb, self.rig.tickmesh(verb, verb, http=http, **flags), http, address))
        return self.services[-1]

    def start(self, verb: str, address: str = "") -> Service:
        """Starts a service, and waits until it is ready."""
        service = self.launch(verb, address)
        wait_for(f"a {verb}", lambda: get(f"http://{service.http}/readyz"))
        return service

    def replace(self, old: Service) -> float:
        """Puts a new process in a service's place, and returns how long the old one took to exit."""
        if old.verb != "control":
            self.start(old.verb)
            return old.terminate()
        # The servers know control by its address, which the old replica must free first.
        exit_s = old.terminate()
        self.start("control", old.address)
        return exit_s

    def live(self, *verbs: str) -> list[Service]:
        """The services of some kinds that have not ended."""
        return [service for service in self.services if service.verb in verbs and service.process.poll() is None]

    def total(self, name: str) -> float:
        """A series, added up over the zone servers."""
        return sum(service.metrics()[name] for service in self.live("zone"))

    def refusals(self) -> float:
        """Logins that were refused because a zone was at its capacity or overloaded. A bot then gives up."""
        return sum(gateway.metrics()['gateway_goodbyes_total{reason="full"}'] for gateway in self.live("gateway"))

    def admin(self, *verb: str) -> Json:
        """Runs an admin verb."""
        command = [self.rig.binary, "admin", "--json", *verb]
        return dict(
            json.loads(subprocess.run(command, env=self.rig.environment, check=True, capture_output=True).stdout)
        )

    @contextmanager
    def bots(self, count: int, beside_others: bool = False, **flags: object) -> Iterator[Json]:
        """Bots of new accounts, from when each is in the world or was refused. The report is filled in at the end."""
        self.runs += 1
        name, report = f"bots{self.runs}", dict[str, Any]()
        wait_for("an empty world", lambda: beside_others or self.admin("status")["players"] == 0, 45)
        start, logins, refusals = time.monotonic(), self.total("zone_logins_total"), self.refusals()
        options = as_options(count=count, duration="1h", seed=self.runs, **flags)
        process = self.rig.start(name, self.bots_binary, "bots", *options)
        wait_for("the bots", lambda: self.total("zone_logins_total") + self.refusals() >= logins + refusals + count, 60)
        report["login_s"] = time.monotonic() - start
        if self.total("zone_logins_total") == logins:
            raise CheckError("every bot was refused, by a full or overloaded zone")
        if refused := self.refusals() - refusals:
            print(f"warning: a full or overloaded zone refused {refused:.0f} of {count} bots", file=sys.stderr)
        yield report
        process.send_signal(signal.SIGINT)
        report.update(self.report(name, process))

    def report(self, name: str, bots: subprocess.Popen[bytes]) -> Json:
        """Waits for a run of bots to end, and reads its report from its log."""
        bots.wait(30)
        lines = (self.rig.folder / f"{name}.log").read_text().splitlines()
        return dict(json.loads(next(line for line in lines if line.startswith("{"))))


@contextmanager
def cluster(
    world: str, zones: int = 1, gateways: int = 1, controls: int = 1, limit_s: int = 900, setup: Setup = CURRENT
) -> Iterator[Cluster]:
    """A running cluster on a database of its own."""
    server = os.environ.get("TICKMESH_TEST_DATABASE") or sys.exit("error: set TICKMESH_TEST_DATABASE")
    name = f"tickmesh_bench_{secrets.token_hex(6)}"
    psql(server, f"CREATE DATABASE {name}")
    try:
        with bench(setup.binary, limit_s) as rig:
            made = Cluster(rig, f"{server.rsplit('/', 1)[0]}/{name}", world, setup)
            for address in made.controls[:controls]:
                made.start("control", address)
            for verb in ["zone"] * zones + ["gateway"] * gateways:
                made.start(verb)
            wait_for("the zones", lambda: all(zone["running"] for zone in made.admin("zones")["zones"]))
            time.sleep(2)
            yield made
    finally:
        psql(server, f"DROP DATABASE {name} WITH (FORCE)")


def pass_p99_ms(before: dict[str, float], after: dict[str, float]) -> float:
    """The bound of the histogram's bucket that holds the 99th percentile of a pass."""
    prefix = 'zone_pass_seconds_bucket{phase="total",le="'
    counts = {float(name[len(prefix) : -2]): after[name] - before[name] for name in after if name.startswith(prefix)}
    return 1000 * min(bound for bound, count in counts.items() if count >= 0.99 * max(counts.values()))


def strips(folder: Path, side_m: int, count: int) -> str:
    """Writes a world file: a field in strips."""
    half, width = side_m / 2, side_m / count
    zones = (
        f"{{name='z{n}',min=[{n * width - half},{-half}],max=[{(n + 1) * width - half},{half}]}}" for n in range(count)
    )
    path = folder / f"strips{count}.toml"
    path.write_text(f"level.builtin = 'field:{side_m}'\nzones = [{','.join(zones)}]\n")
    return str(path)
