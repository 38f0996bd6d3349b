"""The netcode health dashboard."""

from panels import Board, graph, number, quantile, rate, ratio, series, total

from boards.shared import LOSS, PLAYER_TICKS, PLAYERS, ROUND_TRIP, STARVED, STARVED_SHARE, loss, rates, spread

NETCODE = Board(
    "Netcode health",
    "How the game feels: players' links, and how well the netcode hides them.",
    [
        [
            number(
                "Round trip", "The median over all players.", "s", quantile(0.5, "zone_round_trip_seconds"), ROUND_TRIP
            ),
            number(
                "Loss down", "Packets to clients that were never acknowledged.", "percentunit", loss("downstream"), LOSS
            ),
            number("Loss up", "Packets from clients that never came.", "percentunit", loss("upstream"), LOSS),
            number("Starved ticks", "Player ticks that had no input.", "percentunit", STARVED_SHARE, STARVED),
        ],
        [
            graph(
                "Round trip",
                "Each player's smoothed round trip, sampled once a second.",
                "s",
                spread("zone_round_trip_seconds"),
                ROUND_TRIP,
            ),
            graph(
                "Packet loss",
                "The share of packets lost between zones and clients, each way.",
                "percentunit",
                {"down": loss("downstream"), "up": loss("upstream")},
                LOSS,
            ),
        ],
        [
            graph(
                "Jitter buffer depth",
                "Inputs that wait in each player's buffer. Each adds a tick of delay.",
                "short",
                spread("zone_buffer_ticks"),
            ),
            graph(
                "Recovered inputs",
                "Inputs whose own packet was lost, and which a later packet brought.",
                "percentunit",
                {"recovered": ratio(rate("zone_recovered_inputs"), rate("zone_inputs"))},
            ),
            graph(
                "Starved ticks",
                "Player ticks that had no input. The player is held, and catches up later.",
                "percentunit",
                {"starved": STARVED_SHARE},
                STARVED,
            ),
        ],
        [
            graph(
                "Corrections",
                "Mispredictions for each player and minute. Loss causes none; a knockback does.",
                "short",
                {"corrections": "60 * " + ratio(rate("zone_corrections"), PLAYERS)},
            ),
            graph(
                "Correction size",
                "The mean distance by which a client was wrong.",
                "lengthm",
                {"mean": ratio(rate("zone_correction_meters"), rate("zone_corrections"))},
            ),
            graph(
                "Snaps",
                "Orders to be somewhere. Players feel starved, overrun, rejected and recovery as faults.",
                "ops",
                {"{{cause}}": rate("zone_snaps", "cause")},
                stacked=True,
            ),
        ],
        [
            graph(
                "Bandwidth for each client",
                "UDP payload, as the gateways count it.",
                "bps",
                {
                    "{{direction}}": f"8 * {rate('gateway_bytes', 'direction')} / "
                    f"on () group_left () clamp_min({total(series('gateway_clients'))}, 1)"
                },
            ),
            graph(
                "Truncated snapshots",
                "Snapshots that could not hold every update, for each player tick.",
                "percentunit",
                {"truncated": ratio(rate("zone_truncated_snapshots"), PLAYER_TICKS)},
            ),
            graph(
                "Clamped rewinds",
                "Shots whose view time was outside what max-rewind allows.",
                "ops",
                rates("clamped_rewinds"),
            ),
        ],
        [
            graph(
                "Abilities",
                "Abilities that players used, modifiers that the rules gave, and projectiles that were launched.",
                "ops",
                rates("ability_uses", "modifiers", "projectiles"),
            ),
            graph(
                "Refused abilities",
                "Abilities that a client started and its character could not use: it had yet to hear of a stun, "
                "or it cheats.",
                "ops",
                rates("refused_abilities"),
            ),
            graph(
                "Clamped platform times",
                "Inputs that had the platforms ahead of the present, or further behind than their link explains.",
                "ops",
                rates("clamped_platform_times"),
            ),
        ],
    ],
)
