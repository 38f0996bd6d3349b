"""Publishes variants of `haven`, and splits and merges its zones, whatever else happens to the cluster."""

import subprocess
import time
from collections import Counter
from itertools import cycle

from rig import Cluster

INTERVAL_S = 12
CRYPT = "maps.crypt = { instanced = true, level.builtin = 'field:30' }"
# Another tuning and other data; another door, which changes the geometry; and the built-in again.
VARIANTS = [
    "movement = { crouch_height_m = 1.1, walk_speed_m_s = 5.5 }\ndata.damage.bite = 4",
    "movement.crouch_height_m = 1.1\ndoors = [{ name = 'far', min = [120, 0, 120], max = [121, 9, 123] }]",
]


class Changes:
    """What an operator does. Each may be refused or cut off by a fault, so those that succeed are counted apart."""

    def __init__(self, site: Cluster) -> None:
        self.site = site
        worlds = list[str]()
        for number, variant in enumerate(VARIANTS):
            path = site.rig.folder / f"haven-{number}.toml"
            path.write_text(f"level.builtin = 'haven'\n{CRYPT}\n{variant}\n")
            worlds.append(str(path))
        self.worlds = cycle([*worlds, "haven"])
        self.zones = cycle([zone["name"] for zone in site.admin("zones")["zones"]])
        self.verbs = cycle(["split", "publish", "split", "merge"])
        self.tried, self.done = Counter[str](), Counter[str]()
        self.due_at = time.monotonic() + INTERVAL_S
        self.running: tuple[str, subprocess.Popen[bytes]] | None = None

    def advance(self) -> None:
        """Starts the next, if it is due and the last has ended."""
        if self.running and (status := self.running[1].poll()) is not None:
            self.done[self.running[0]] += status == 0
            self.running = None
        if not self.running and time.monotonic() > self.due_at:
            verb = next(self.verbs)
            words = ["world", verb, next(self.worlds)] if verb == "publish" else [verb, next(self.zones)]
            self.tried[verb] += 1
            self.due_at = time.monotonic() + INTERVAL_S
            self.running = verb, self.site.rig.start("changes", self.site.rig.binary, "admin", *words)
