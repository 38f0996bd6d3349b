"""The world overview dashboard."""

from panels import NEEDS_ONE, Board, control, graph, number, rate, series, total

from boards.shared import NONE_EXPECTED, PLAYERS, STARVED_SHARE, TICK_SHARE, TICK_USED, database_up, loss, rates

WORLD = Board(
    "World overview",
    "Who is playing, and whether every part of the cluster is there.",
    [
        [
            number("Players", "Characters in the world, those waiting to resume included.", "short", PLAYERS),
            number(
                "Zone servers",
                "Zone servers that hold a lease.",
                "short",
                control("servers", matcher='kind="zone"'),
                NEEDS_ONE,
            ),
            number(
                "Gateways",
                "Gateways that hold a lease.",
                "short",
                control("servers", matcher='kind="gateway"'),
                NEEDS_ONE,
            ),
            number(
                "Zones waiting",
                "Zones that no server runs. Nobody can play in them.",
                "short",
                control("zones", matcher='state="waiting"'),
                NONE_EXPECTED,
            ),
            database_up(),
            number(
                "Maintenance",
                "Whether the world is closed to logins.",
                "bool_on_off",
                f"max({series('control_maintenance')})",
                [(None, "green"), (1, "orange")],
            ),
        ],
        [
            graph(
                "Players by zone",
                "Parts add up under their zone's name, and instances under their map's.",
                "short",
                {"{{zone}}": total(series("zone_players"), "zone")},
                stacked=True,
            ),
            graph(
                "Arrivals",
                "Tokens issued, and how sessions began. A recovery follows the loss of a zone.",
                "ops",
                {"tokens": rate("control_tokens")} | rates("logins", "resumes", "recoveries"),
            ),
            graph(
                "Login queue",
                "Characters that wait for a slot in a full zone or world.",
                "short",
                {"waiting": control("login_queue")},
            ),
        ],
        [
            graph(
                "Loss and starvation",
                "The share of packets lost, and of player ticks that had no input.",
                "percentunit",
                {"loss down": loss("downstream"), "loss up": loss("upstream"), "starved": STARVED_SHARE},
            ),
            graph(
                "Tick used",
                "The 99th percentile of a zone's pass, as a share of the tick interval.",
                "percentunit",
                {"{{instance}}": TICK_SHARE},
                TICK_USED,
            ),
            graph(
                "Zones",
                "Zones, parts and instances by state, and how many of them are instances.",
                "short",
                {"{{state}}": control("zones", "state"), "instances": control("instances")},
            ),
        ],
        [
            graph(
                "Placement",
                "Control's decisions: leases ended (expire), zones started from checkpoints (restart), "
                "moves ordered (aim), moves finished (confirm), and splits, merges and moved cuts (reshape). "
                "Also servers that it refused.",
                "ops",
                {"{{kind}}": rate("control_changes", "kind"), "refused servers": rate("control_refused_servers")},
            ),
            graph(
                "API requests",
                "Calls to control, by gRPC status.",
                "reqps",
                {"{{code}}": rate("control_requests", "code")},
                stacked=True,
            ),
            graph(
                "Versions",
                "Processes by release. Two show during a rolling upgrade.",
                "short",
                {"{{version}}": total(series("build_info"), "version")},
                stacked=True,
            ),
            graph(
                "Dropped log lines",
                "Lines that a process dropped because its standard error did not take them.",
                "ops",
                {"{{instance}}": rate("log_dropped_lines", "instance")},
            ),
        ],
        [
            graph(
                "World version",
                "The present version's number, and 1 while some server has yet to run the newest.",
                "none",
                {"version": control("world_version"), "publishing": control("world_publishing")},
            ),
            graph(
                "Players downloading",
                "Their clients lack the newest world. Once zones run it, they stand still until they have it.",
                "short",
                {"players": control("players_downloading")},
            ),
            graph(
                "Switches and rescues",
                "Zones that went over to a published world, and entities that it left in a wall or over a void.",
                "ops",
                rates("world_changes", "rescues"),
            ),
        ],
        [
            graph(
                "Game events",
                "What the game's rules count with cx.count. There is no data until they do.",
                "ops",
                {"{{name}}": rate("game_counts", "name")},
            ),
            graph(
                "Game values",
                "What the game's rules set with cx.set_gauge, added up over the zones. There is no data until they do.",
                "short",
                {"{{name}}": total(series("game_values"), "name")},
                signed=True,
            ),
            # A rate would miss those that a zone makes as it starts, before the first scrape.
            graph(
                "Mistakes of the rules",
                "Since each server started. A zone counts each different mistake once, and names it in the log.",
                "short",
                {"{{instance}}": total(series("zone_mistakes_total"), "instance")},
            ),
        ],
    ],
)
