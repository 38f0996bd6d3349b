#!/usr/bin/env python3
"""Runs a cluster under bots and random faults. It fails unless totals hold, nobody is stuck and nothing leaks."""

import argparse
import os
import secrets
import signal
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from changes import Changes
from faults import Faults
from rig import CheckError, Cluster, Json, Service, Setup, cluster, get, psql, resident_kib, wait_for

# Each visitor stays for 0.5 to 1.5 times this.
STAY_S = 30
AUDIT_INTERVAL_S = 30
# Past the grace period of 30 s, for which a player whose goodbye was lost stays.
SETTLE_S = 45
# How much longer the bots get to log in again while overloaded zones turn some of them away.
OVERLOAD_S = 240
REFUSALS = "zone_overload_refusals_total"
# Shares of the run. A leak shows as growth from the first window to the second.
MIDDLE, LATE = (0.4, 0.6), (0.8, 1.0)
# What is not yet a leak: the allocator's slack, and a pool of database connections that is fuller than before.
SLACK_SHARE, SLACK_MIB, SLACK_FILES = 0.1, 4, 8

# One statement, so that it sees one moment. Each row is a violation. A purse is 1,000 gold and 100 gems.
# The chest pays 100 gold, and the quest 25.
AUDIT = """
WITH history AS (
    SELECT holder, item, sum(gain) AS amount
    FROM moves, LATERAL (VALUES (taker, amount), (giver, -amount)) AS side (holder, gain)
    WHERE holder <> 'world' GROUP BY holder, item
), sizes AS (SELECT key, count(*) AS moves FROM moves GROUP BY key)
SELECT format('%s has %s %s, and by its history %s', holder, b.amount, item, h.amount)
FROM balances b FULL JOIN history h USING (holder, item)
WHERE coalesce(b.amount, 0) <> coalesce(h.amount, 0) OR b.amount < 0
UNION ALL
SELECT format('there are %s %s, and purses and rewards held %s', held, item, issued)
FROM (VALUES ('gold', 1000, 100, 25), ('gems', 100, 0, 0)) AS source (item, purse, chest, quest),
    LATERAL (SELECT coalesce(sum(b.amount), 0) AS held FROM balances b WHERE b.item = source.item) AS b,
    LATERAL (SELECT purse * count(*) AS purses FROM characters JOIN transfers ON key = 'purse:' || id) AS p,
    LATERAL (
        SELECT purses + chest * count(*) FILTER (WHERE key LIKE 'chest:%') + quest * count(*) FILTER (WHERE key LIKE 'quest:%')
        AS issued FROM transfers WHERE committed = 1
    ) AS t
WHERE held <> issued
UNION ALL
SELECT format('transfer %s has %s moves, and committed = %s', key, coalesce(moves, 0), committed)
FROM transfers FULL JOIN sizes USING (key)
WHERE CASE WHEN committed IS DISTINCT FROM 1 THEN moves > 0
    WHEN key LIKE 'pickup:%' THEN moves IS DISTINCT FROM 1
    WHEN key LIKE 'purse:%' OR key LIKE 'trade:%' THEN moves IS DISTINCT FROM 2 END
UNION ALL
SELECT format('step %s of the unique item %s does not follow from the one before', number, id)
FROM (SELECT *, lag(taker, 1, 'world') OVER (PARTITION BY id ORDER BY number) AS before FROM unique_moves) AS steps
WHERE giver <> before
UNION ALL
SELECT format('the unique item %s is with %s, and by its history with %s', id, holder, taker)
FROM uniques LEFT JOIN unique_moves USING (id) WHERE number = moves AND taker <> holder
LIMIT 5
"""

# What holds once every auction has closed and no letter is on its way. A key starts with its payment's purpose.
MARKET_AUDIT = """
WITH counts AS (SELECT split_part(key, ':', 1) AS purpose, count(*) AS n FROM transfers GROUP BY 1),
kept AS (
    SELECT holder, sum(gain) AS gold FROM moves, LATERAL (VALUES (giver, amount), (taker, -amount)) AS side (holder, gain)
    WHERE key LIKE 'bid:%' AND holder LIKE 'character:%' GROUP BY holder
), won AS (
    SELECT unique_moves.taker AS holder, sum(amount) AS gold FROM unique_moves JOIN moves USING (key)
    WHERE key LIKE 'sold:%' GROUP BY 1
)
SELECT format('the house kept %s gold of %s, whose wins cost %s', kept.gold, holder, won.gold)
FROM kept FULL JOIN won USING (holder) WHERE coalesce(kept.gold, 0) <> coalesce(won.gold, 0)
UNION ALL
SELECT format('%s auctions have not closed exactly once', open)
FROM (SELECT sum(CASE WHEN purpose = 'listing' THEN n WHEN purpose IN ('sold', 'unsold') THEN -n END) AS open FROM counts) AS a
WHERE open <> 0
UNION ALL
SELECT format('%s letters are on their way, and %s are in mailboxes', sent, waiting)
FROM (SELECT sum(CASE WHEN purpose = 'mail' THEN n WHEN purpose IN ('unpack', 'return') THEN -n END) AS sent FROM counts) AS m,
    (SELECT count(*) AS waiting FROM collection_rows WHERE collection LIKE '["mailbox"%') AS w
WHERE sent <> waiting
UNION ALL
SELECT format('the house still holds the unique item %s', id) FROM uniques WHERE holder LIKE 'named:auctions:%'
LIMIT 5
"""


@dataclass(frozen=True)
class Play:
    """What the bots do."""

    world: str
    scripts: str
    # The keys of the report that must not be zero.
    results: tuple[str, ...]
    # Whether worlds are published and zones split meanwhile.
    has_changes: bool = False


FRONTIER = Play("frontier", "trade,cross,duel,trade,cross,brawl,fly", ("handoffs", "hits", "trades"))
MARKET = Play("haven", "market", ("handoffs", "sales", "mails"))
HAVEN = Play(
    "haven",
    "quest,abilities,skirmish,ride,hunt,market,flock",
    ("handoffs", "quests", "abilities", "ridden_ticks", "kills", "sales", "mails", "world_changes"),
    has_changes=True,
)
PLAYS = {"frontier": FRONTIER, "market": MARKET, "haven": HAVEN}


@dataclass
class Crowd:
    """One process of bots. Its seed names its accounts."""

    name: str
    count: int
    seed: int
    stay_s: int

    def start(self, site: Cluster, play: Play, limit_s: int) -> subprocess.Popen[bytes]:
        """Lets them play. With a stay, a bot also logs in again after a lost session."""
        flags = {"count": self.count, "seed": self.seed, "duration": f"{limit_s}s", "stay": f"{self.stay_s}s"}
        return site.rig.tickmesh(self.name, "bots", script=play.scripts, world="server", **flags)

    def accounts(self) -> set[str]:
        """As `bots` names them."""
        return {f"bot-{self.seed}-{index}" for index in range(self.count)}


@dataclass
class Sample:
    """What a process used at one time."""

    share_of_run: float
    mib: float
    files: int


def audit(site: Cluster) -> None:
    """Fails unless the ledger's totals are conserved."""
    if violations := psql(site.database, AUDIT):
        raise CheckError(f"the ledger is not conserved:\n{violations}")


def number(site: Cluster, sql: str) -> int:
    """The answer to a query for one number."""
    return int(psql(site.database, sql))


def gauge(services: list[Service], name: str) -> float:
    """A series, added up over its labels and over some services."""
    values = [value for it in services for key, value in it.metrics().items() if key.split("{")[0] == name]
    if not values:
        raise CheckError(f"no service exports {name}")
    return sum(values)


def sessions(site: Cluster) -> dict[str, str]:
    """The stored session of each account that has one."""
    rows = psql(site.database, "SELECT account, session FROM characters JOIN entities USING (id) WHERE session <> 0")
    return dict(row.split("|") for row in rows.splitlines())


def torment(site: Cluster, faults: Faults, length_s: float, changes: Changes | None) -> tuple[dict[str, list[Sample]], int]:
    """Runs the faults. Returns the samples of the spared processes, and how often the ledger was audited."""
    samples, audits = defaultdict[str, list[Sample]](list), 0
    while faults.steps or faults.elapsed_s() < length_s:
        faults.advance()
        if changes:
            changes.advance()
        for service in faults.spared:
            pid, share = service.process.pid, faults.elapsed_s() / length_s
            samples[service.verb].append(Sample(share, resident_kib(pid) / 1024, len(os.listdir(f"/proc/{pid}/fd"))))
        if faults.elapsed_s() > audits * AUDIT_INTERVAL_S:
            audit(site)
            audits += 1
        time.sleep(0.2)
    return samples, audits


def await_play(site: Cluster, visitors: Crowd, residents: Crowd) -> None:
    """Fails unless every bot is heard and moves, and every visitor also comes back in a new session."""
    old, places = sessions(site), dict[str, Json]()
    still, unchanged = visitors.accounts() | residents.accounts(), visitors.accounts()
    deadline = time.monotonic() + 1.5 * STAY_S + SETTLE_S
    last_deadline, refusals = deadline + OVERLOAD_S, site.total(REFUSALS)
    while still or unchanged:
        # A bot that is told to come back later is not stuck.
        before, refusals = refusals, site.total(REFUSALS)
        if refusals > before:
            deadline = max(deadline, time.monotonic() + SETTLE_S)
        if time.monotonic() > min(deadline, last_deadline):
            raise CheckError(
                f"bots are stuck: {len(still)} do not play {sorted(still)[:5]}, "
                f"and {len(unchanged)} have not logged in again {sorted(unchanged)[:5]}"
            )
        time.sleep(1)
        for player in site.admin("players")["players"]:
            account, place = player["account_id"], player["position"]
            if player["netcode"]["silence_ms"] < 1000 and places.setdefault(account, place) != place:
                still.discard(account)
        unchanged -= {account for account, session in sessions(site).items() if session != old.get(account)}


def await_empty(site: Cluster, things: float) -> None:
    """Fails unless all that players held is given back, and the world has the entities that it began with."""
    deadline = time.monotonic() + SETTLE_S
    while True:
        zones, gateways = site.live("zone"), site.live("gateway")
        left = {name: gauge(zones, name) for name in ["zone_players", "zone_queue_depth"]}
        left |= {name: gauge(gateways, name) for name in ["gateway_clients", "gateway_handshakes"]}
        left["control_players"] = gauge(site.live("control"), "control_players")
        left["stored sessions"] = len(sessions(site))
        left["entities more than at the start"] = gauge(zones, "zone_entities") - things
        if not any(left.values()):
            return
        if time.monotonic() > deadline:
            raise CheckError(f"{SETTLE_S} s after the bots left, these are not zero: {left}")
        time.sleep(0.3)


def log_in_again(site: Cluster, crowds: list[Crowd]) -> None:
    """Fails unless every character can play at the first try."""
    for crowd in crowds:
        name = f"{crowd.name}-again"
        bots = site.rig.tickmesh(name, "bots", count=crowd.count, seed=crowd.seed, duration="10s", world="server")
        report = site.report(name, bots)
        if report["connected"] != crowd.count or report["goodbyes"]:
            raise CheckError(f"{report['connected']} of {crowd.count} {crowd.name} got in again: {report['goodbyes']}")


def check_play(site: Cluster, play: Play, reports: list[Json], bots: int) -> int:
    """Fails if the bots did not do it all, or were told of a trade that is not stored. Returns the stored trades."""
    for key in play.results:
        if not sum(report[key] for report in reports):
            raise CheckError(f"the bots had no {key}, so the run shows too little")
    stored = number(site, "SELECT count(*) FROM transfers WHERE key LIKE 'trade:%' AND committed = 1")
    if (told := sum(report["trades"] for report in reports)) > stored:
        raise CheckError(f"bots were told of {told} trades, and the ledger has {stored}")
    if (purses := number(site, "SELECT count(*) FROM transfers WHERE key LIKE 'purse:%' AND committed = 1")) != bots:
        raise CheckError(f"{bots} characters were given {purses} purses")
    if panics := gauge(site.live("zone"), "zone_zone_panics_total"):
        raise CheckError(f"zones panicked {panics:.0f} times")
    # That count is lost with each server that is killed or terminated, and its log is not.
    if "panicked" in (site.rig.folder / "zone.log").read_text(errors="replace"):
        raise CheckError("the zone servers' log tells of a panic")
    return stored


def check_changes(changes: Changes) -> None:
    """Fails unless worlds were published, and zones were split and merged."""
    print("\nChanges:", ", ".join(f"{changes.done[verb]} of {count} {verb}" for verb, count in changes.tried.items()))
    if not all(changes.done[verb] for verb in changes.tried):
        raise CheckError("one sort of change never succeeded, so the run shows too little")


def check_market(site: Cluster) -> None:
    """Fails unless each auction had one winner, each loser was refunded, and each letter arrived once."""
    waiting = "SELECT count(*) FROM messages WHERE kind NOT LIKE '@%'"
    wait_for("the last auctions", lambda: number(site, waiting) == 0, SETTLE_S)
    if violations := psql(site.database, MARKET_AUDIT):
        raise CheckError(f"the market does not add up:\n{violations}")


def check_growth(samples: dict[str, list[Sample]]) -> None:
    """Prints the medians of two windows for each spared process, and fails unless they are level."""
    print("\n| Process | MiB: middle | Late | Most | Descriptors: middle | Late | Most |\n" + "|---" * 7 + "|")
    leaks = []
    for verb, series in samples.items():
        windows = [[it for it in series if low <= it.share_of_run <= high] for low, high in [MIDDLE, LATE]]
        mib = [median(it.mib for it in window) for window in windows] + [max(it.mib for it in series)]
        files = [median(it.files for it in window) for window in windows] + [max(it.files for it in series)]
        print(f"| {verb} |", *(f"{value:.0f} |" for value in mib + files))
        if mib[1] > mib[0] * (1 + SLACK_SHARE) + SLACK_MIB:
            leaks.append(f"the memory of a {verb} grew from {mib[0]:.0f} to {mib[1]:.0f} MiB")
        if files[1] > files[0] + SLACK_FILES:
            leaks.append(f"the file descriptors of a {verb} grew from {files[0]:.0f} to {files[1]:.0f}")
    if leaks:
        raise CheckError("; ".join(leaks))


def soak(play: Play, length_s: float, bots: int, seed: int) -> None:
    """The whole run. A fifth of the bots never log out, since a long session can leak what a short one frees."""
    limit_s = int(length_s) + 360 + OVERLOAD_S
    visitors = Crowd("visitors", bots - bots // 5, 2 * seed, STAY_S)
    residents = Crowd("residents", bots // 5, 2 * seed + 1, 2 * limit_s)
    with cluster(play.world, zones=3, gateways=2, controls=2, limit_s=limit_s, setup=Setup(has_web=True)) as site:
        things = gauge(site.live("zone"), "zone_entities")
        processes = {crowd.name: crowd.start(site, play, limit_s) for crowd in [visitors, residents]}
        wait_for("the bots", lambda: site.total("zone_logins_total") >= bots, 60)
        faults = Faults(site, seed, length_s)
        changes = Changes(site) if play.has_changes else None
        samples, audits = torment(site, faults, length_s, changes)

        wait_for("every process to be ready", lambda: all(get(f"http://{it.http}/readyz") for it in faults.places))
        await_play(site, visitors, residents)
        if changes:
            check_changes(changes)
        for process in processes.values():
            process.send_signal(signal.SIGINT)
        reports = [site.report(name, process) for name, process in processes.items()]
        await_empty(site, things)
        log_in_again(site, [visitors, residents])
        faults.advance()
        audit(site)
        check_market(site)
        trades = check_play(site, play, reports, bots)

        log_kib = sum((site.rig.folder / f"{verb}.log").stat().st_size for verb in samples) // 1024
        print(f"\nFaults: {', '.join(f'{faults.done[it]} {it}' for it in ['kill', 'freeze', 'terminate'])}.")
        print(f"{trades} trades stored, {audits + 1} audits of the ledger, {log_kib} KiB of servers' logs.\n")
        keys = ["connected", *play.results, "resumes", "disconnects", "max_snapshot_gap_ms"]
        results = " | ".join(key.replace("_", " ").capitalize() for key in play.results)
        print(f"| Bots | Count | {results} | Resumes | Sessions lost | Longest gap, ms |")
        print("|---" * (1 + len(keys)) + "|")
        for name, report in zip(processes, reports, strict=True):
            print(f"| {name} |", *(f"{report[key]} |" for key in keys))
        check_growth(samples)
        print()
        for name, report in zip(processes, reports, strict=True):
            for why, count in report["goodbyes"].items():
                print(f"{name} were told {count} times: {why}")
        print("ok: totals are conserved, nobody is stuck, and memory and file descriptors are level")


def main() -> None:
    """Reads the flags."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long the faults go on (default: 30)")
    parser.add_argument("--bots", type=int, default=500, help="how many bots (default: 500)")
    parser.add_argument("--seed", type=int, default=secrets.randbits(31), help="of the faults (default: random)")
    parser.add_argument("--play", choices=PLAYS, default="haven", help="what the bots do (default: haven)")
    flags = parser.parse_args()
    if not (0.75 <= flags.minutes <= 10_000 and flags.bots >= 20 and 0 <= flags.seed < 2**63):
        parser.error("give 0.75 to 10000 minutes, at least 20 bots, and a seed from 0 to 2^63 - 1")
    print(f"{flags.minutes:g} minutes with {flags.bots} bots and --seed {flags.seed}", flush=True)
    soak(PLAYS[flags.play], 60 * flags.minutes, flags.bots, flags.seed)


if __name__ == "__main__":
    main()
