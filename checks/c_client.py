"""A player of the sample game, on libtickmesh_client. The layouts are those of tickmesh.h."""

import ctypes
import struct
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from loopback import CheckError

CONTROLS, ENTITY = struct.Struct("I4fI7fI"), struct.Struct("QII10f")
EVENT, STATS = struct.Struct("4IQdPN"), struct.Struct("11Q2d5fI")
OPTIONS, FIGURE = struct.Struct("2f3I"), struct.Struct("QII10fII")
ABILITY, RESOURCE, MODIFIER = struct.Struct("72s3I4f"), struct.Struct("72s2f"), struct.Struct("72sf3I")
# The most that any list here holds.
CAPACITY = 64
KINDS = {
    "player": ("health", "name", "hostile", "gold", "gems"),
    "creature": ("health",),
    "crate": (),
    "ship": (),
    "skiff": (),
    "pickup": ("ripe",),
    "chest": ("opened",),
    "vendor": (),
    "warden": (),
    "flame": (),
    "ice": (),
    "wolf": ("health",),
    "mailbox": (),
}


class Player:
    """One client. It acts only in `update`."""

    def __init__(self, library: Path, world: Path, token: bytes, character: int, asks_for_all: bool = False) -> None:
        """Connects. A player that asks for all follows publishes, and sees crowds in tiers."""
        self.library, self.handle, self.id = ctypes.CDLL(str(library)), c_void_p(), character
        self.library.tickmesh_last_error.restype = ctypes.c_char_p
        self.events: list[str] = []
        self.hold(0, (0, 0), (0, 0))
        loaded = c_void_p()
        self.check(self.library.tickmesh_world_load(bytes(world), byref(loaded)))
        login = (loaded, token, c_size_t(len(token)))
        if asks_for_all:
            options = (OPTIONS.pack(0, 0, 0, 0, 1), c_size_t(OPTIONS.size))
            self.check(self.library.tickmesh_client_connect_following(*login, *options, None, byref(self.handle)))
        else:
            self.check(self.library.tickmesh_client_connect(*login, None, c_size_t(0), byref(self.handle)))

    def check(self, status: int) -> None:
        """Fails unless a call succeeded."""
        if status:
            raise CheckError(self.library.tickmesh_last_error().decode())

    def call(self, name: str, *arguments: object) -> None:
        """Calls `tickmesh_client_NAME`."""
        self.check(getattr(self.library, f"tickmesh_client_{name}")(self.handle, *arguments))

    def read(self, name: str, layout: struct.Struct, *arguments: object) -> tuple[Any, ...]:
        """Calls a function that fills a struct."""
        buffer = ctypes.create_string_buffer(layout.size)
        self.call(name, *arguments, buffer, c_size_t(layout.size))
        return layout.unpack(buffer.raw)

    def read_list(self, name: str, layout: struct.Struct) -> list[tuple[Any, ...]]:
        """Calls a function that fills an array."""
        buffer, count = ctypes.create_string_buffer(CAPACITY * layout.size), c_size_t()
        self.call(name, buffer, c_size_t(layout.size), c_size_t(CAPACITY), byref(count))
        return list(layout.iter_unpack(buffer.raw[: count.value * layout.size]))

    def read_named(self, name: str, layout: struct.Struct) -> dict[str, list[Any]]:
        """The same for structs that start with a name."""
        return {key.split(b"\0")[0].decode(): rest for key, *rest in self.read_list(name, layout)}

    def hold(self, buttons: int, axes: tuple[float, float], look: tuple[float, float], crouch: bool = False) -> None:
        """Sets the controls."""
        self.controls = CONTROLS.pack(buttons, *axes, *look, 0, *[0] * 6, 1, crouch)

    def update(self) -> None:
        """Runs a frame, and notes its events."""
        self.call("update", self.controls, c_size_t(CONTROLS.size))
        while (event := self.read("poll_event", EVENT))[0]:
            kind, cause, reason, _, zone, _, pointer, length = event
            text = ctypes.string_at(pointer, length).decode() if length else ""
            names = {1: "joined", 5: f"zone {zone}", 6: f"snapped {cause}", 8: f"game {text}", 9: f"broadcast {text}"}
            names |= {7: "corrected", 10: f"disconnected {reason}", 16: "world changed"}
            self.events.append(names.get(kind, f"other {kind}"))

    def command(self, json: str) -> None:
        """Sends a reliable command."""
        self.call("send_command", 0, json.encode(), c_size_t(len(json.encode())))

    def use_ability(self, name: str) -> None:
        """Starts an ability with the next input."""
        will_start = ctypes.c_bool()
        self.call("use_ability", name.encode(), byref(will_start))
        if not will_start:
            raise CheckError(f"the ability {name} is not ready")

    def field(self, entity: int, name: str) -> object:
        """A replicated field's value."""
        if name == "name":
            text = ctypes.create_string_buffer(129)
            self.call("get_text", c_uint64(entity), name.encode(), text, c_size_t(len(text)), byref(c_size_t()))
            return text.value.decode()
        is_flag = name in ("hostile", "ripe")
        value = ctypes.c_bool() if is_flag else ctypes.c_int64()
        self.call("get_bool" if is_flag else "get_int", c_uint64(entity), name.encode(), byref(value))
        return value.value

    def sight(self) -> dict[str, Any]:
        """Every entity in view by its id, the player's own too. Creatures wander, so they have no position here."""
        others = self.read_list("entities", ENTITY)
        seen = {}
        for entity, index, _, *pose in sorted([self.read("entity", ENTITY, c_uint64(self.id)), *others]):
            kind = list(KINDS)[index]
            place = {} if kind in ("creature", "wolf") else {"position": pose[:3]}
            seen[str(entity)] = {"kind": kind, **place, **{name: self.field(entity, name) for name in KINDS[kind]}}
        return seen

    def figures(self) -> dict[str, Any]:
        """The figures of all three tiers, by their ids."""
        return {
            str(entity): {"kind": kind, "tier": tier, "position": pose[:3], "stance": stance, "badge": badge}
            for entity, kind, tier, *pose, stance, badge in sorted(self.read_list("figures", FIGURE))
        }

    def status(self) -> dict[str, Any]:
        """The player's abilities and resources as the catalog has them, and the names of its modifiers."""
        abilities = self.read_named("abilities", ABILITY).items()
        return {
            "abilities": {
                name: {"charges": charges, "cooldown_s": cooldown_s, "cast_time_s": cast_time_s}
                for name, (_, _, charges, _, cooldown_s, _, cast_time_s) in abilities
            },
            "resources": {name: most for name, (_, most) in self.read_named("resources", RESOURCE).items()},
            "modifiers": list(self.read_named("modifiers", MODIFIER)),
        }

    def totals(self) -> dict[str, float]:
        """How many snapshots came, and how far they moved the player."""
        stats = self.read("stats", STATS)
        return {"snapshots": stats[6], "distance_m": stats[12]}
