"""The thresholds, queries and panels that the dashboards draw on."""

from panels import NEEDS_ONE, Panel, graph, limits, number, of_processes, quantile, rate, ratio, series, total

# Red is where an alert fires, if there is one.
LOSS = limits(0.02, 0.1)
STARVED = limits(0.01, 0.05)
LATE = limits(0.01, 0.05)
ROUND_TRIP = limits(0.15, 0.3)
TICK_USED = limits(0.6, 1)
BUSY = [(None, "green"), (0.5, "orange")]
FULL = limits(0.7, 0.85)
STORE_TIME = limits(0.25, 1)
NONE_EXPECTED = [(None, "green"), (1e-6, "red")]

PLAYERS = total(series("zone_players"))
PLAYER_TICKS = rate("zone_player_ticks")
STARVED_SHARE = ratio(rate("zone_starved_ticks"), PLAYER_TICKS)
TICK_SHARE = (
    quantile(0.99, "zone_pass_seconds", "instance", 'phase="total"')
    + f" / max by (instance) ({series('zone_tick_interval_seconds')})"
)
CPU = "rate(process_cpu_seconds_total[$__rate_interval])"


def loss(direction: str) -> str:
    """The share of packets lost, downstream or upstream."""
    lost = rate(f"zone_{direction}_lost_packets")
    return ratio(lost, f"{lost} + {rate(f'zone_{direction}_delivered_packets')}")


def spread(name: str) -> dict[str, str]:
    """A histogram's median and tail."""
    return {f"p{percent}": quantile(percent / 100, name) for percent in (50, 95, 99)}


def rates(*names: str) -> dict[str, str]:
    """One line for each of these counters of the zone servers."""
    return {name.replace("_", " "): rate(f"zone_{name}") for name in names}


def each_process(name: str, suffix: str = "") -> dict[str, str]:
    """One line of a gauge for each process."""
    return {"{{instance}}" + suffix: series(name)}


def resources(marker: str) -> list[Panel]:
    """CPU and memory of the processes that export `marker`."""
    return [
        graph(
            "CPU",
            "CPU time of each process. 100% is one core.",
            "percentunit",
            {"{{instance}}": of_processes(CPU, marker)},
        ),
        graph(
            "Memory",
            "Resident memory of each process.",
            "bytes",
            {"{{instance}}": of_processes("process_resident_memory_bytes", marker)},
        ),
    ]


def links(marker: str) -> list[Panel]:
    """The gRPC streams of the processes that export `marker`."""

    def mine(query: str) -> str:
        return of_processes(query, marker)

    return [
        graph(
            "Link traffic",
            "Bytes on the streams to and from other servers.",
            "Bps",
            {"{{direction}}": total(mine(rate("link_bytes", "job, instance, direction")), "direction")},
        ),
        graph(
            "Link queues",
            "Bytes that wait to be sent to other servers. A rise means a slow or frozen peer.",
            "bytes",
            {"{{instance}}": mine(series("link_queue_bytes"))},
        ),
        graph(
            "Link faults",
            "Messages for other servers that were dropped, and heartbeats that control missed.",
            "ops",
            {
                "dropped": total(mine(rate("link_dropped", "job, instance"))),
                "failed heartbeats": total(mine(rate("heartbeat_failures", "job, instance"))),
            },
        ),
    ]


def database_up() -> Panel:
    """Whether control reaches PostgreSQL."""
    return number(
        "Database up",
        "Whether every replica of control reaches the database.",
        "bool_yes_no",
        f"min({series('control_database_up')})",
        NEEDS_ONE,
    )
