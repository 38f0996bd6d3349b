"""The zones and ticks dashboard."""

from panels import Board, control, graph, number, quantile, rate, ratio, series, total

from boards.shared import BUSY, LATE, NONE_EXPECTED, TICK_SHARE, TICK_USED, links, rates, resources

ZONES = Board(
    "Zones and ticks",
    "Whether zone servers keep time, and what they spend it on.",
    [
        [
            number(
                "Tick used",
                "The worst server's 99th percentile pass, as a share of the tick interval.",
                "percentunit",
                f"max({TICK_SHARE})",
                TICK_USED,
            ),
            number(
                "Late ticks",
                "Ticks that ran in a pass with the next.",
                "percentunit",
                ratio(rate("zone_late_ticks"), rate("zone_ticks")),
                LATE,
            ),
            number("Zones hosted", "Zones and instances on all servers.", "short", total(series("zone_hosted"))),
            number(
                "Panics",
                "Zones stopped by a panic, in the time shown.",
                "short",
                f"round(sum(increase({series('zone_zone_panics_total')}[$__range])))",
                NONE_EXPECTED,
            ),
        ],
        [
            graph(
                "Pass time by phase",
                "The 99th percentile. Simulate holds the game's rules; replicate grows with crowds.",
                "s",
                {"{{phase}}": quantile(0.99, "zone_pass_seconds", "phase")},
            ),
            graph(
                "Tick used by server",
                "The 99th percentile of a pass, as a share of the tick interval.",
                "percentunit",
                {"{{instance}}": TICK_SHARE},
                TICK_USED,
            ),
            graph(
                "Overruns",
                "Ticks that ran late, and ticks that were too late to run, as a share of those run.",
                "percentunit",
                {
                    f"{{{{instance}}}} {kind}": ratio(
                        rate(f"zone_{kind}_ticks", "instance"), rate("zone_ticks", "instance")
                    )
                    for kind in ("late", "skipped")
                },
                LATE,
            ),
            graph(
                "Logins refused",
                "Logins that a zone refused because it could not hold its tick.",
                "ops",
                {"{{instance}}": rate("zone_overload_refusals", "instance")},
            ),
        ],
        [
            graph(
                "Overload",
                "Zones that have given something up in order to hold their tick. Each step includes those before it.",
                "short",
                {"{{step}}": total(series("zone_overloaded"), "step")},
            ),
            graph(
                "Crowds",
                "Snapshots in tiers, and those whose far tier lacked bandwidth; events in a crowd; and false aims.",
                "ops",
                rates("tiered_snapshots", "narrowed_snapshots", "crowd_announcements", "refused_aims"),
            ),
            graph(
                "Far tier",
                "What clients are sent of it.",
                "Bps",
                {"{{instance}}": rate("zone_far_tier_bytes", "instance")},
            ),
        ],
        [
            graph(
                "Busy by server",
                "The share of its threads' time that a server's zones take. "
                "A long tick splits a zone only while some server is under the line.",
                "percentunit",
                {"{{instance}}": series("zone_busy_ratio")},
                BUSY,
            ),
            graph("Parts", "Parts of the zones that are split.", "short", {"parts": control("parts")}),
            graph(
                "Players by part",
                "There is no data while no zone is split.",
                "short",
                {"{{part}}": control("part_players", "part")},
                stacked=True,
            ),
        ],
        [
            graph(
                "Players by server",
                "Control evens out the servers' time, so this can differ.",
                "short",
                {"{{instance}}": total(series("zone_players"), "instance")},
            ),
            graph(
                "Entities by zone",
                "Entities that each zone owns.",
                "short",
                {"{{zone}}": total(series("zone_entities"), "zone")},
            ),
            graph(
                "Ghosts by zone",
                "Read-only copies of the neighbours' entities near a border.",
                "short",
                {"{{zone}}": total(series("zone_ghosts"), "zone")},
            ),
        ],
        [
            graph(
                "Sleeping entities by zone",
                "Creatures with no player near, and entities that wait to respawn. They take no time in a tick.",
                "short",
                {"{{zone}}": total(series("zone_sleeping_entities"), "zone")},
            ),
            graph(
                "Creatures",
                "Searches for a way, orders that ended for want of one, and entities that came back to their markers.",
                "ops",
                rates("path_searches", "failed_orders", "respawns"),
            ),
            graph(
                "Search steps by server",
                "Rectangles of the mesh that searches looked at. A zone's orders get about 8,000 in a tick.",
                "ops",
                {"{{instance}}": rate("zone_path_search_steps", "instance")},
            ),
            graph(
                "Tiles rebuilt by server",
                "Tiles of navigation meshes built again for a door or a collider. Each takes a millisecond or two.",
                "ops",
                {"{{instance}}": rate("zone_rebuilt_tiles", "instance")},
            ),
        ],
        [
            graph(
                "Handoffs and migrations",
                "Entities that crossed or were sent back, and zones moved while running.",
                "ops",
                rates("handoffs", "refused_handoffs", "migrations"),
            ),
            graph(
                "Queues",
                "What waits inside the zones, on the server where most does.",
                "short",
                {"{{queue}}": f"max by (queue) ({series('zone_queue_depth')})"},
            ),
            graph(
                "Drops",
                "Packets and messages that zones ignored, and calls of the game's that failed.",
                "ops",
                {"{{reason}}": rate("zone_dropped", "reason")} | rates("failed_calls"),
                stacked=True,
            ),
        ],
        links("zone_hosted"),
        resources("zone_hosted"),
    ],
)
