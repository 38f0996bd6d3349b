#!/usr/bin/env python3
"""What a player costs over each transport. Usage: transports.py [OLDER_BINARY], whose UDP is measured too."""

import statistics
import sys

from measure import measure
from rig import Setup

BOTS, ROUNDS = 500, 3
KEYS = ["us", "gateway_us", "zone_us", "kib", "hz", "corrections", "disconnects"]


def main() -> None:
    """Takes the cases in turn, so that a drift in the machine's speed falls on all alike."""
    cases = {name: (Setup(has_web=True), name) for name in ["udp", "websocket", "webtransport"]}
    cases |= {f"udp of {binary}": (Setup(binary=binary), "udp") for binary in sys.argv[1:]}
    rounds = [
        {name: measure("field", BOTS, setup, transport=transport) for name, (setup, transport) in cases.items()}
        for _ in range(ROUNDS)
    ]
    print("| Transport | µs a player-tick | Gateway | Zone server | KiB a player | Hz | Corrections | Disconnects |")
    for name in cases:
        print(f"| {name} |", *(f"{statistics.median(each[name][key] for each in rounds):.1f} |" for key in KEYS))


if __name__ == "__main__":
    main()
