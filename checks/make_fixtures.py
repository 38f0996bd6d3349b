#!/usr/bin/env python3
"""Plays a short story against a build, and keeps its databases and packets for later releases to open.

Usage: checks/make_fixtures.py BINARY LIBRARY FOLDER, where LIBRARY is libtickmesh_client.so, and FOLDER is new but for
a world.toml and the files that it reads. Needs TICKMESH_TEST_DATABASE, psql and pg_dump.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

from fixtures.databases import keep_postgres, keep_sqlite
from fixtures.session import capture
from fixtures.stage import Stage
from fixtures.story import fill
from loopback import Bench, bench, require

# What the published world has in place of the first one's lines. The geometry stays, so any client plays in both.
EDITS = {"sword = 6": "sword = 9", "sprint_speed_m_s = 9": "sprint_speed_m_s = 10"}


def pack_worlds(rig: Bench, folder: Path) -> None:
    """Packs the folder's world, and an edited one to publish."""
    edited = shutil.copytree(folder, rig.folder / "edited")
    text = (edited / "world.toml").read_text(encoding="utf-8")
    for before, after in EDITS.items():
        require(before in text, f"world.toml has `{before}`")
        text = text.replace(before, after)
    (edited / "world.toml").write_text(text, encoding="utf-8")
    for source, name in ((folder, "world.pack"), (edited, "published.pack")):
        command = [os.path.abspath(rig.binary), "world", "pack", "world.toml", "--out", str(folder.resolve() / name)]
        subprocess.run(command, cwd=source, env=rig.environment, check=True)


def main() -> None:
    """Makes one folder of fixtures."""
    if len(sys.argv) != 4 or "TICKMESH_TEST_DATABASE" not in os.environ:
        sys.exit(__doc__)
    library, folder = Path(sys.argv[2]).resolve(), Path(sys.argv[3])
    if (folder / "packets.json").exists():
        sys.exit(f"error: {folder} has fixtures, which are never rewritten; give a new folder")
    world, server = folder / "world.toml", os.environ["TICKMESH_TEST_DATABASE"]
    name = f"tickmesh_fixture_{secrets.token_hex(8)}"
    url = f"{server.rsplit('/', 1)[0]}/{name}"
    with bench(sys.argv[1], 300) as rig:
        rig.environment["TICKMESH_CACHE"] = str(rig.folder / "cache")
        pack_worlds(rig, folder)
        made = {"packets": capture(Stage(rig, library, world, rig.folder / "capture"))}
        made["sqlite"] = fill(Stage(rig, library, world, rig.folder / "data"))
        keep_sqlite(rig.folder / "data/tickmesh.sqlite", folder / "tickmesh.sqlite")
        subprocess.run(["psql", "-q", server, "-c", f"CREATE DATABASE {name}"], check=True)
        try:
            made["postgres"] = fill(Stage(rig, library, world, url))
            keep_postgres(url, folder / "postgres.sql")
        finally:
            subprocess.run(["psql", "-q", server, "-c", f"DROP DATABASE {name} WITH (FORCE)"], check=True)
    for stem, content in made.items():
        (folder / f"{stem}.json").write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
