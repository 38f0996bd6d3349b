"""Runs tickmesh and its peers on loopback for a check, and stops them afterwards."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TypeVar

T = TypeVar("T")
# A proxy in the environment must not get loopback's traffic.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Below those that Linux gives to clients, which could take one before its server has bound it.
PORTS = range(10_000, 32_768)


class CheckError(Exception):
    """The product did not do what it should."""


def require(is_met: object, claim: str, detail: object = "") -> None:
    """Prints a claim that holds, or fails the check."""
    if not is_met:
        raise CheckError(f"not so: {claim}\n{detail}")
    print(f"ok: {claim}", flush=True)


def program(name: str) -> str:
    """Finds a program, or says that it is missing."""
    return shutil.which(name) or sys.exit(f"error: cannot find the program {name}")


def get(url: str) -> str:
    """The body of a successful answer."""
    with OPENER.open(url, timeout=5) as response:
        return str(response.read().decode())


def wait_for(what: str, probe: Callable[[], T | None], limit_s: float = 90) -> T:
    """Polls until `probe` gives something true. A server that does not answer counts as "not yet"."""
    deadline = time.monotonic() + limit_s
    while True:
        last: object
        try:
            last = found = probe()
            if found:
                return found
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise CheckError(f"waited {limit_s} s for {what}; last saw {last!r}")
        time.sleep(0.2)


def stop(process: subprocess.Popen[bytes]) -> None:
    """Kills a process. Clean exits are tested elsewhere, and take seconds."""
    process.kill()
    process.wait()


def as_options(**flags: object) -> list[str]:
    """Keywords as words of a command line: `max_clients=8` becomes `--max-clients=8`. A list repeats its flag."""
    lists = {flag: value if isinstance(value, list) else [value] for flag, value in flags.items()}
    return [f"--{flag.replace('_', '-')}={value}" for flag, values in lists.items() for value in values]


class Bench:
    """The processes of one check, with their scratch folder."""

    def __init__(self, binary: str, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.key = secrets.token_hex(16)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("TICKMESH_")}
        self.processes: list[subprocess.Popen[bytes]] = []
        self.ports: set[int] = set()

    def address(self, kind: socket.SocketKind = socket.SOCK_STREAM) -> str:
        """A free address that has not been given out before."""
        while True:
            port = secrets.choice(PORTS)
            with socket.socket(type=kind) as probe, suppress(OSError):
                probe.bind(("127.0.0.1", port))
                if port not in self.ports:
                    self.ports.add(port)
                    return f"127.0.0.1:{port}"

    def start(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        """Starts a program, with its output in a log."""
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))
        return self.processes[-1]

    def tickmesh(self, name: str, verb: str, /, **flags: object) -> subprocess.Popen[bytes]:
        """Starts the binary under test."""
        return self.start(name, self.binary, verb, *as_options(**flags))


@contextmanager
def bench(binary: str, limit_s: int) -> Iterator[Bench]:
    """Gives a bench for at most `limit_s`. A failure prints the end of each log."""

    def give_up(number: int, _: object) -> NoReturn:
        raise CheckError(f"not done within {limit_s} s" if number == signal.SIGALRM else "terminated")

    signal.signal(signal.SIGALRM, give_up)
    signal.signal(signal.SIGTERM, give_up)
    signal.alarm(limit_s)
    with tempfile.TemporaryDirectory(prefix="tickmesh-check-") as folder:
        made = Bench(program(binary), Path(folder))
        try:
            yield made
        except Exception as error:
            for log in sorted(made.folder.glob("*.log")):
                print(f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-12:], sep="\n", file=sys.stderr)
            if isinstance(error, CheckError):
                sys.exit(f"error: {error}")
            raise
        finally:
            signal.alarm(0)
            for process in made.processes:
                stop(process)
