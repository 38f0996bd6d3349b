"""The storage dashboard."""

from panels import Board, graph, number, quantile, rate, series, total

from boards.shared import NONE_EXPECTED, STORE_TIME, database_up, rates

UNSAVED = series("zone_queue_depth", 'queue="unsaved_rows"')
TRANSFERS = series("zone_queue_depth", 'queue="transfers"')

STORAGE = Board(
    "Storage",
    "Checkpoints, the ledger, and the database as the zone servers see it.",
    [
        [
            database_up(),
            number(
                "Checkpoint time",
                "The 99th percentile, for one piece of a checkpoint.",
                "s",
                quantile(0.99, "store_request_seconds", matcher='operation="checkpoint"'),
                STORE_TIME,
            ),
            number("Errors", "Requests to the database that failed.", "ops", rate("store_errors"), NONE_EXPECTED),
            number(
                "Failed rows",
                "Entities that could not be saved or read back, in the time shown.",
                "short",
                f"round(sum(increase({series('zone_failed_rows_total')}[$__range])))",
                NONE_EXPECTED,
            ),
        ],
        [
            graph(
                "Request time",
                "The 99th percentile. Logins wait for load and claim; no tick waits for anything.",
                "s",
                {"{{operation}}": quantile(0.99, "store_request_seconds", "operation")},
                STORE_TIME,
            ),
            graph(
                "Requests",
                "Requests from zone servers.",
                "reqps",
                {
                    "{{operation}}": total(
                        f"rate({series('store_request_seconds_count')}[$__rate_interval])", "operation"
                    )
                },
                stacked=True,
            ),
            graph(
                "Errors",
                "Requests that failed or timed out.",
                "ops",
                {"{{operation}}": rate("store_errors", "operation")},
                stacked=True,
            ),
        ],
        [
            graph(
                "Checkpoints",
                "Pieces of up to 4,096 rows. Each zone saves a round of them about every 3 s.",
                "ops",
                rates("checkpoints", "failed_checkpoints"),
            ),
            graph(
                "Rows",
                "Entities sent to be saved, those that failed, and those found to have a newer owner.",
                "rowsps",
                rates("saved_rows", "failed_rows", "fenced_entities"),
            ),
            graph(
                "Unloadable entities",
                "Saved entities that a zone could not load. They are missing from the world, and their rows are kept.",
                "short",
                {"{{zone}}": total(series("zone_unloadable_entities"), "zone")},
                NONE_EXPECTED,
            ),
        ],
        [
            graph(
                "Ledger",
                "Transfers and payments committed, refused, and sent again because their outcome was unknown.",
                "ops",
                rates("ledger_commits", "ledger_refusals", "ledger_retries"),
            ),
            graph(
                "Waiting for the database",
                "Transfers, entities with payments or messages, and readings of the ledger, as one line; and last "
                "rows of entities that have left. Both grow in an outage.",
                "short",
                {"transfers": total(TRANSFERS), "rows": total(UNSAVED)},
            ),
        ],
    ],
)
