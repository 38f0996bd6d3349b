"""Publishes one variant of `haven` after another, whatever else happens to the cluster."""

import subprocess
import time

from rig import Cluster

INTERVAL_S = 45
CRYPT = "maps.crypt = { instanced = true, level.builtin = 'field:30' }"
# Another tuning and other data; another door, which changes the geometry; and the built-in again.
VARIANTS = [
    "movement = { crouch_height_m = 1.1, walk_speed_m_s = 5.5 }\ndata.damage.bite = 4",
    "movement.crouch_height_m = 1.1\ndoors = [{ name = 'far', min = [120, 0, 120], max = [121, 9, 123] }]",
]


class Publisher:
    """A publish may be refused or cut off by a fault, so only those that succeed are counted."""

    def __init__(self, site: Cluster) -> None:
        self.site = site
        self.worlds = ["haven"]
        for number, variant in enumerate(VARIANTS):
            path = site.rig.folder / f"haven-{number}.toml"
            path.write_text(f"level.builtin = 'haven'\n{CRYPT}\n{variant}\n")
            self.worlds.append(str(path))
        self.tries = 0
        self.done = 0
        self.due_at = time.monotonic() + INTERVAL_S / 3
        self.process: subprocess.Popen[bytes] | None = None

    def advance(self) -> None:
        """Starts the next, if it is due and the last has ended."""
        if self.process and self.process.poll() is not None:
            self.done += self.process.returncode == 0
            self.process = None
        if not self.process and time.monotonic() > self.due_at:
            self.tries += 1
            self.due_at = time.monotonic() + INTERVAL_S
            world = self.worlds[self.tries % len(self.worlds)]
            self.process = self.site.rig.start("publish", self.site.rig.binary, "admin", "world", "publish", world)
