"""The dashboard of shared actors and topics."""

from panels import Board, graph, limits, number, quantile, rate, ratio, series

from boards.shared import NONE_EXPECTED, STORE_TIME, each_process, rates

# Red is where the alert fires.
WAIT = limits(1, 10)
# Every zone server reports the wait of the whole cluster.
LONGEST_WAIT = f"max({series('zone_actor_lag_seconds')})"
MESSAGES = rate("zone_actor_messages")

ACTORS = Board(
    "Shared state",
    "The messages of shared actors, and the lines of topics.",
    [
        [
            number("Messages", "Messages that shared actors handled, refused ones included.", "ops", MESSAGES),
            number("Longest wait", "How long the oldest due message of any actor has waited.", "s", LONGEST_WAIT, WAIT),
            number(
                "Failed messages",
                "Messages refused for a panic, a limit, or something that does not decode. The log has each cause.",
                "ops",
                rate("zone_failed_actor_messages"),
                NONE_EXPECTED,
            ),
            number("Lines", "Lines that entities published to topics.", "ops", rate("zone_topic_lines")),
        ],
        [
            graph(
                "Handled and refused",
                "Refused messages are among the handled, and failed ones among the refused.",
                "ops",
                rates("actor_messages", "refused_actor_messages", "failed_actor_messages"),
            ),
            graph(
                "Wait",
                "How long the oldest due message has waited. It stands still while the database is away.",
                "s",
                {"longest": LONGEST_WAIT},
                WAIT,
            ),
            graph(
                "Active actors",
                "Actors that have a turn on each zone server, or wait for one. A server gives 16 turns at once.",
                "short",
                each_process("zone_active_actors"),
            ),
        ],
        [
            graph(
                "Transactions",
                "Those that actors committed, and those that lost to another server's.",
                "ops",
                rates("actor_commits", "actor_conflicts"),
            ),
            graph(
                "Messages in a transaction",
                "The mean. A busy actor commits many at once, unless its payments are refused.",
                "short",
                {"mean": ratio(MESSAGES, rate("zone_actor_commits"))},
            ),
            graph(
                "Request time",
                "The 99th percentile of actors' reads and commits, and of zones' exchanges and polls of messages.",
                "s",
                {
                    "{{operation}}": quantile(
                        0.99, "store_request_seconds", "operation", 'operation=~"actor_read|actor_commit|exchange|poll"'
                    )
                },
                STORE_TIME,
            ),
        ],
        [
            graph(
                "Topics",
                "Lines that entities published or were refused, and lines that a zone dropped for a topic's rate.",
                "ops",
                rates("topic_lines", "refused_topic_lines", "dropped_topic_lines"),
            ),
        ],
    ],
)
