"""The worlds that the page looks at, and a player in them."""

import base64
import json
import math
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from c_client import Player
from loopback import Bench, CheckError, get, wait_for

# In frontier, inside a hut of the north-west village.
PORTAL = (-52.0, -77.0)


class Control:
    """A control's addresses, which stay the same across a restart."""

    def __init__(self, place: Bench) -> None:
        self.place = place
        self.addresses = {"grpc": place.address(), "http": place.address()}
        self.url = f"http://{self.addresses['http']}/"
        self.grpc = f"http://{self.addresses['grpc']}"

    def wait_until_ready(self) -> None:
        """Waits for /readyz."""
        wait_for("control to be ready", lambda: get(f"{self.url}readyz") is not None)

    def players(self) -> list[Any]:
        """The players, as control reports them."""
        return list(json.loads(get(f"{self.url}map/live"))["players"])

    def player(self, name: str) -> Any:
        """Waits until control reports a player."""
        return wait_for(f"{name} to be listed", lambda: [one for one in self.players() if one["name"] == name])[0]

    def admin(self, *words: object, key: str = "") -> Any:
        """Runs an admin verb until it succeeds, since a busy machine can miss a call's deadline."""
        command = [self.place.binary, "admin", "--json", f"--control={self.grpc}", *map(str, words)]
        environment = self.place.environment | ({"TICKMESH_API_KEY": key} if key else {})

        def attempt() -> str:
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            if done.returncode:
                raise OSError(done.stderr)
            return done.stdout

        return json.loads(wait_for(f"admin {words[0]}", attempt))


class Dev(Control):
    """`tickmesh dev`."""

    def start(self, **flags: object) -> subprocess.Popen[bytes]:
        """Starts it, and waits until it is ready."""
        udp, data = self.place.address(socket.SOCK_DGRAM), self.place.folder / "data"
        process = self.place.tickmesh("dev", "dev", data=data, udp=udp, grace="10m", **self.addresses, **flags)
        self.wait_until_ready()
        return process


class Person:
    """A real client, which stands still until it is told otherwise."""

    def __init__(self, control: Control, name: str) -> None:
        library = Path(control.place.binary).with_name("libtickmesh_client.so")
        if not library.exists():
            raise CheckError(f"cannot find {library}; build the whole workspace")
        issued = control.admin("token", name, name)
        self.control, self.name, self.id = control, name, int(issued["character_id"])
        self.client = Player(library, Path("frontier"), base64.b64decode(issued["token"]), self.id)
        self.lock, self.is_done = threading.Lock(), threading.Event()

    def play(self) -> None:
        """Runs frames until `is_done`, or until the session ends."""
        try:
            while not self.is_done.wait(1 / 30):
                with self.lock:
                    self.client.update()
        except CheckError as error:
            print(f"{self.name}: {error}")

    def position(self) -> tuple[float, float]:
        """Its x and z, as control reports them."""
        position = self.control.player(self.name)["position"]
        return position["x"], position["z"]

    def zone(self) -> str:
        """Its zone, as control reports it."""
        return str(self.control.player(self.name)["zone"])

    def walk(self, is_walking: bool) -> None:
        """Starts or stops walking straight on."""
        self.client.hold(0, (0, float(is_walking)), (0, 0))

    def teleport(self, x: float, z: float) -> None:
        """Moves it to level ground in a village."""
        self.control.admin("teleport", "--", self.id, x, 0, z)
        wait_for("the teleport", lambda: math.dist(self.position(), (x, z)) < 2)

    def enter_crypt(self, party: str) -> str:
        """Takes the portal, and gives the instance's name."""
        self.teleport(*PORTAL)
        with self.lock:
            self.client.command(json.dumps({"portal": {"party": party}}))
        wait_for("the journey", lambda: self.zone().startswith("crypt#"))
        return self.zone()

    def leave(self, instance: str) -> None:
        """Has an operator close its instance."""
        self.control.admin("close-instance", instance)
        wait_for("the way out", lambda: self.control.player(self.name)["map"] == "main")


@contextmanager
def person(control: Control, name: str) -> Iterator[Person]:
    """Gives a player who is in the world."""
    made = Person(control, name)
    thread = threading.Thread(target=made.play, daemon=True)
    thread.start()
    try:
        control.player(name)
        yield made
    finally:
        made.is_done.set()
        thread.join()
