"""The gateways dashboard."""

from panels import Board, graph, number, rate, series, total

from boards.shared import FULL, each_process, links, resources

FULLNESS = f"{series('gateway_clients')} / {series('gateway_max_clients')}"

GATEWAYS = Board(
    "Gateways",
    "Clients, UDP traffic, and what the gateways turn away.",
    [
        [
            number("Clients", "Connections on all gateways.", "short", total(series("gateway_clients"))),
            number(
                "Fullest gateway", "Its clients, as a share of max-clients.", "percentunit", f"max({FULLNESS})", FULL
            ),
            number(
                "Largest datagram",
                "None should be over 1,200 bytes.",
                "none",
                f"max({series('gateway_largest_datagram_bytes')})",
                [(None, "green"), (1201, "red")],
            ),
            number(
                "Receive buffer",
                "The smallest that a kernel granted. Raise net.core.rmem_max if bursts are lost.",
                "bytes",
                f"min({series('gateway_receive_buffer_bytes')})",
                [(None, "orange"), (2**20, "green")],
            ),
        ],
        [
            graph(
                "Clients by gateway",
                "A draining gateway falls to zero as the others rise.",
                "short",
                each_process("gateway_clients"),
                stacked=True,
            ),
            graph(
                "Datagrams",
                "Up is from clients, and down is to them.",
                "pps",
                {"{{direction}}": rate("gateway_datagrams", "direction")},
            ),
            graph(
                "Bandwidth",
                "UDP payload, without IP and UDP headers.",
                "bps",
                {"{{direction}}": f"8 * {rate('gateway_bytes', 'direction')}"},
            ),
        ],
        [
            graph(
                "Drops",
                "Datagrams and messages that gateways ignored. A public port always gets some garbage.",
                "pps",
                {"{{reason}}": rate("gateway_dropped", "reason")},
                stacked=True,
            ),
            graph(
                "Goodbyes",
                "Why sessions ended or were refused.",
                "ops",
                {"{{reason}}": rate("gateway_goodbyes", "reason")},
                stacked=True,
            ),
            graph(
                "Handshakes and tokens",
                "Handshakes under way, and used tokens remembered until they expire.",
                "short",
                each_process("gateway_handshakes", " handshakes") | each_process("gateway_used_tokens", " tokens"),
            ),
        ],
        [
            graph(
                "Web requests",
                "By HTTP status. 101 is a WebSocket, and 429 an address at its limit.",
                "reqps",
                {"{{status}}": rate("gateway_web_requests", "status")},
            ),
            graph(
                "Pack downloads",
                "What clients and CDNs ask the gateways for. It peaks at each publish.",
                "bps",
                {"packs": f"8 * {rate('gateway_pack_bytes')}"},
            ),
        ],
        [
            graph(
                "Browsers",
                "Open connections. WebSocket is the fallback, so a high share of it means that UDP does not get through.",
                "short",
                {"{{transport}}": total(series("gateway_tunnels"), "transport")},
                stacked=True,
            ),
            graph(
                "Connections closed for a fault",
                "A rise in origin after a release means that --web-origin lacks the page.",
                "ops",
                {"{{reason}}": rate("gateway_web_closed", "reason")},
                stacked=True,
            ),
            graph(
                "Drops in tunnels",
                "Down is snapshots for a stalled connection, and up is a client that sends too fast.",
                "pps",
                {"{{direction}}": rate("gateway_tunnel_dropped", "direction")},
            ),
        ],
        links("gateway_clients"),
        resources("gateway_clients"),
    ],
)
