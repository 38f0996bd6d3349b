#!/usr/bin/env python3
"""Checks the metrics, dashboards and alerts against a real cluster that a real Prometheus scrapes.

Needs prometheus, promtool and psql on PATH, and in TICKMESH_TEST_DATABASE the URL of a PostgreSQL on which it may
create a database.
"""

import argparse
import json
import math
import os
import re
import secrets
import socket
import subprocess
import sys
import time
import urllib.error
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from loopback import Bench, CheckError, bench, get, program, require, stop, wait_for

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "deploy/helm/tickmesh"
# The one built-in world in which the sample game counts something.
WORLD = "haven"
# The game's series are not there from start-up: a zone server has each once the rules have used it there.
QUESTS = 'tickmesh_game_counts_total{name="quests"}'
GAME_SERIES = {QUESTS, 'tickmesh_game_values{name="vendor_gold"}'}
# Nor are those of a zone's parts, which come when it is split.
SPLIT_ZONE = "north-west"
PART_SERIES = {f'tickmesh_control_part_players{{part="{part}"}}' for part in (SPLIT_ZONE, f"{SPLIT_ZONE}/2")}
BOTS = 20
LOSS = 0.2
# So many packets put the standard deviation of the measured loss at 0.005, and the tolerance at six of those.
PACKETS = 6000
TOLERANCE = 0.03
# Parts the measure in an alert's expression from its threshold.
THRESHOLD = re.compile(r"\s[<>]\s[\d.e+-]+$")
# Alerts that a busy machine, or a cluster's start, may rightly make pending for minutes.
SLOWNESS = {
    "TickmeshCheckpointsFailing",
    "TickmeshDatabaseSlow",
    "TickmeshHeartbeatsFailing",
    "TickmeshInputsStarved",
    "TickmeshLedgerRetrying",
    "TickmeshLinkDropping",
    "TickmeshTicksLate",
    "TickmeshTicksSkipped",
}


def sql(database: str, statement: str) -> str:
    """Runs a statement, and gives the values that it returns."""
    psql = [program("psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--dbname", database, "--command", statement]
    return subprocess.check_output(psql, text=True, timeout=20).strip()


@contextmanager
def own_database(server: str) -> Iterator[str]:
    """Creates a database, gives its URL, and drops it."""
    name = f"tickmesh_monitoring_{secrets.token_hex(6)}"
    sql(server, f"CREATE DATABASE {name}")
    try:
        url = urlsplit(server)
        yield f"{url.scheme}://{url.netloc}/{name}" + (f"?{url.query}" if url.query else "")
    finally:
        sql(server, f"DROP DATABASE {name} WITH (FORCE)")


class Cluster:
    """Control, two zone servers and a gateway, each a process."""

    def __init__(self, place: Bench, database: str) -> None:
        self.place = place
        self.database = database
        place.environment |= {"TICKMESH_SECRET": secrets.token_hex(32), "TICKMESH_API_KEY": place.key}
        place.environment["TICKMESH_WORLD"] = WORLD
        grpc = place.address()
        self.control = f"http://{grpc}"
        self.services = {
            "control": {"database": database, "grpc": grpc, "grace": "3s"},
            "zone-a": {"database": database, "control": self.control, "grpc": place.address()},
            "zone-b": {"database": database, "control": self.control, "grpc": place.address()},
            "gateway": {"control": self.control, "udp": place.address(socket.SOCK_DGRAM)},
        }
        self.http = {name: place.address() for name in self.services}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        # Each one's metrics as soon as it is ready, before the next one starts.
        self.first_pages: dict[str, str] = {}
        for name in self.services:
            self.start(name)
            self.first_pages[name] = self.page(name)

    def start(self, name: str) -> None:
        """Starts a service, at the addresses that it always has."""
        verb = name.partition("-")[0]
        self.processes[name] = self.place.tickmesh(name, verb, http=self.http[name], **self.services[name])

    def page(self, name: str) -> str:
        """A service's metrics, once it is ready."""
        wait_for(f"{name} to be ready", lambda: get(f"http://{self.http[name]}/readyz") is not None)
        return get(f"http://{self.http[name]}/metrics")

    def bots(self, script: str, count: int, **flags: object) -> subprocess.Popen[bytes]:
        """Starts bots. They stop by themselves even if this check is killed."""
        flags |= {"control": self.control, "script": script, "count": count, "duration": "5m"}
        return self.place.tickmesh(f"bots-{script}", "bots", **flags)

    def split(self, zone: str) -> None:
        """Splits a zone, which then stays split."""
        command = [self.place.binary, "admin", f"--control={self.control}", "split", zone]
        done = subprocess.run(command, env=self.place.environment, text=True, capture_output=True, check=False)
        require(done.returncode == 0, f"{zone} is split", done.stderr)


class Prometheus:
    """A Prometheus that scrapes a cluster every second and runs the chart's alert rules."""

    def __init__(self, place: Bench, addresses: list[str]) -> None:
        self.address = place.address()
        targets = [{"targets": addresses, "labels": {"namespace": "game"}}]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(CHART / "alerts.yaml")],
            "scrape_configs": [{"job_name": "tickmesh", "static_configs": targets}],
        }
        (place.folder / "prometheus.yaml").write_text(json.dumps(config))
        place.start(
            "prometheus",
            program("prometheus"),
            f"--config.file={place.folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={place.folder / 'tsdb'}",
            f"--web.listen-address={self.address}",
        )
        wait_for("every service to be scraped", lambda: self.values("sum(up)") == [len(addresses)])

    def api(self, path: str, **parameters: str) -> Any:
        """Calls the HTTP API."""
        try:
            return json.loads(get(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}"))["data"]
        except urllib.error.HTTPError as error:
            if error.code in (400, 422):
                raise CheckError(f"Prometheus refuses {parameters}: {error.read().decode()}") from error
            raise

    def query(self, query: str, window_s: int = 60, namespace: str = ".*") -> list[Any]:
        """Runs a query, with Grafana's variables filled in. Series that are not numbers are left out."""
        query = re.sub(r"\$__(rate_interval|range)\b", f"{window_s}s", query).replace("$namespace", namespace)
        return [found for found in self.api("query", query=query)["result"] if math.isfinite(float(found["value"][1]))]

    def values(self, query: str, window_s: int = 60) -> list[float]:
        """The values of a query's series."""
        return [float(found["value"][1]) for found in self.query(query, window_s)]

    def total(self, metric: str) -> float:
        """A metric, added up over the cluster."""
        return sum(self.values(metric))

    def rules(self) -> list[Any]:
        """The alert rules, with their state."""
        return [rule for group in self.api("rules")["groups"] for rule in group["rules"]]

    def alerts(self) -> set[str]:
        """The names of the alerts that are pending or firing."""
        return {rule["name"] for rule in self.rules() if rule["state"] != "inactive"}


def panels() -> list[tuple[str, Any]]:
    """Every panel in the committed JSON, named by its dashboard and title."""
    boards = {path.stem: json.loads(path.read_text()) for path in sorted((CHART / "dashboards").glob("*.json"))}
    return [(f"{name}: {panel['title']}", panel) for name, board in boards.items() for panel in board["panels"]]


def series_in(page: str) -> set[str]:
    """The series on a page of metrics, without their values."""
    return {line.rpartition(" ")[0] for line in page.splitlines() if line and not line.startswith("#")}


def check_pages(cluster: Cluster) -> None:
    """Each service's page is clean, was whole from the start, and matches the reference."""
    exported: set[tuple[str, str, frozenset[str]]] = set()
    for name, first in cluster.first_pages.items():
        page = cluster.page(name)
        lint = subprocess.run(
            [program("promtool"), "check", "metrics"], input=page, text=True, capture_output=True, check=False
        )
        require(lint.returncode == 0, f"{name}: promtool check metrics is clean", lint.stdout + lint.stderr)
        series = series_in(page)
        fixed = series - GAME_SERIES - PART_SERIES
        late = fixed - series_in(first)
        claim = f"{name}: all {len(fixed)} series that are not the game's or a part's were there from start-up"
        require(series and not late, claim, sorted(late))
        for metric, kind in re.findall(r"^# TYPE (\S+) (\S+)$", page, re.MULTILINE):
            own = " ".join(one for one in series if one.partition("{")[0] in (metric, f"{metric}_count"))
            exported.add((metric, kind, frozenset(re.findall(r'[{,](\w+)="', own))))

    row = re.compile(r"^\| `(\w+)` \| (counter|gauge|histogram) \|([^|]*)\|", re.MULTILINE)
    rows = row.findall((ROOT / "docs/metrics.md").read_text())
    documented = {(metric, kind, frozenset(re.findall(r"`(\w+)`", labels))) for metric, kind, labels in rows}
    require(
        exported == documented,
        f"docs/metrics.md lists exactly the {len(exported)} metrics, with their types and labels",
        f"only exported: {exported - documented}\nonly documented: {documented - exported}",
    )


def check_panels(prometheus: Prometheus) -> None:
    """Each query gives numbers, with the labels that its legend names, and obeys the namespace variable."""
    targets = [(name, target) for name, panel in panels() for target in panel["targets"]]
    faults = []
    for name, target in targets:
        query, labels = target["expr"], set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        found = prometheus.query(query)
        if not found or not prometheus.query(query, namespace="game"):
            faults.append(f"{name}: no data from {query}")
        if any(labels - one["metric"].keys() for one in found) or (not labels and len(found) > 1):
            faults.append(f"{name}: the legend does not fit the series of {query}")
        if prometheus.query(query, namespace="other"):
            faults.append(f"{name}: data from another namespace in {query}")
    claim = f"all {len(targets)} queries of {len(panels())} panels return data"
    require(targets and not faults, claim, "\n".join(faults))


def check_alerts(prometheus: Prometheus) -> None:
    """A quiet alert proves nothing, since a misspelt metric is quiet too. So each is run without its threshold."""
    rules = prometheus.rules()
    faults = [
        rule["name"]
        for rule in rules
        if rule["health"] != "ok"
        or not THRESHOLD.search(rule["query"])
        or not any(one["metric"].get("namespace") for one in prometheus.query(THRESHOLD.sub("", rule["query"])))
    ]
    require(rules and not faults, f"the measures of all {len(rules)} alerts return data", faults)
    firing = [rule["name"] for rule in rules if rule["state"] == "firing"]
    require(not firing, "no alert fires on a healthy cluster", firing)
    # Most alerts are pending for longer than this check has run, and so could not be firing yet.
    wait_for("no alert to be pending but those of slowness", lambda: prometheus.alerts() <= SLOWNESS)


def check_loss(prometheus: Prometheus, expected: float) -> None:
    """Lets enough packets pass, and reads the loss panel over just that time."""
    wait_for(f"{BOTS} players", lambda: prometheus.total("tickmesh_zone_players") == BOTS)
    delivered = "tickmesh_zone_downstream_delivered_packets_total"
    since, goal = time.monotonic(), prometheus.total(delivered) + PACKETS
    wait_for(f"{PACKETS} packets", lambda: prometheus.total(delivered) >= goal)
    window_s = int(time.monotonic() - since)
    targets = dict(panels())["netcode-health: Packet loss"]["targets"]
    require(len(targets) == 2, "the loss panel has a query for each way", targets)
    for target in targets:
        [shown] = prometheus.values(target["expr"], window_s)
        claim = f"with {expected:.0%} loss the panel shows {shown:.1%} {target['legendFormat']}"
        require(abs(shown - expected) < TOLERANCE, claim)


def check_unloadable(cluster: Cluster, prometheus: Prometheus) -> None:
    """Spoils an entity's row while no zone server runs, and finds it as the runbook says to."""
    for name in ("zone-a", "zone-b"):
        stop(cluster.processes[name])
    # Characters have the lower ids.
    first = f"SELECT min(id) FROM entities WHERE id >= {1 << 32} AND saved IS NOT NULL"
    spoil = f"UPDATE entities SET saved = decode('c1', 'hex') WHERE id = ({first}) RETURNING id"
    entity = int(sql(cluster.database, spoil))
    cluster.start("zone-b")
    wait_for("the alert TickmeshEntitiesUnloadable", lambda: "TickmeshEntitiesUnloadable" in prometheus.alerts())
    [target] = dict(panels())["storage: Unloadable entities"]["targets"]
    shown = prometheus.values(target["expr"])
    require(sum(shown) == 1, "a spoilt row raises TickmeshEntitiesUnloadable, and shows on its panel", shown)
    command = [cluster.place.binary, "data", "check", f"--database={cluster.database}"]
    found = subprocess.run(command, env=cluster.place.environment, text=True, capture_output=True, check=False)
    is_named = f"(1 in all, the first with id {entity})" in found.stdout
    require(found.returncode and is_named, "data check fails, and names that row", found.stdout + found.stderr)


def check(place: Bench, database: str) -> None:
    """Runs clean bots and splits a zone, then runs lossy ones, then kills a zone server, and then spoils a row."""
    cluster = Cluster(place, database)
    prometheus = Prometheus(place, list(cluster.http.values()))
    scripts = [("cross", BOTS - 14, 1), ("trade", 6, 2), ("quest", 4, 4), ("market", 4, 5)]
    clean = [cluster.bots(script, count, seed=seed) for script, count, seed in scripts]
    check_loss(prometheus, 0)
    names = ("handoffs", "ledger_commits", "checkpoints", "actor_commits", "topic_lines")
    work = [f"tickmesh_zone_{name}_total" for name in names]
    wait_for("handoffs, trades, checkpoints, actors' commits and chat", lambda: all(map(prometheus.total, work)))
    wait_for("a quest, and a second scrape of it for a rate", lambda: prometheus.values(f"rate({QUESTS}[1m])"))
    cluster.split(SPLIT_ZONE)
    wait_for("a scrape of the parts", lambda: all(map(prometheus.values, PART_SERIES)))
    check_panels(prometheus)
    check_alerts(prometheus)

    for bots in clean:
        stop(bots)
    wait_for("the clean bots to time out", lambda: prometheus.values("sum(tickmesh_zone_players)") == [0])
    cluster.bots("walk", BOTS, seed=3, link=f"loss={LOSS:.0%}")
    check_loss(prometheus, LOSS)
    check_pages(cluster)

    stop(cluster.processes["zone-a"])
    expected = {"TickmeshServerLost", "TickmeshTargetDown"}
    wait_for(f"the alerts {expected}", lambda: expected <= prometheus.alerts())
    print("ok: a killed zone server raises", " and ".join(sorted(expected)))
    check_unloadable(cluster, prometheus)


def main() -> None:
    """Runs the check in a database of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the tickmesh program")
    binary = parser.parse_args().binary
    server = os.environ.get("TICKMESH_TEST_DATABASE")
    if not server:
        sys.exit("error: set TICKMESH_TEST_DATABASE to a postgres:// URL")
    with own_database(server) as database, bench(binary, limit_s=300) as place:
        check(place, database)


if __name__ == "__main__":
    main()
