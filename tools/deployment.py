"""A whole deployment on loopback: a SuperLink and its sites, each a process with its own folder."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from fedgauge.errors import InputError
from fedgauge.federation.runtime.credentials import make_certificates, make_node_key
from fedgauge.federation.runtime.superlink import SuperLink

FEDGAUGE = [sys.executable, "-m", "fedgauge"]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(
    ready: Callable[[], object], what: str, seconds: float = 180, pause: float = 0.2
) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not happen within {seconds:g} s")
        time.sleep(pause)


def _family(root: int) -> set[int]:
    """A process and its descendants. Flower starts some in sessions of their own."""
    listed = subprocess.run(
        ["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True
    )
    pairs, family = [tuple(map(int, line.split())) for line in listed.stdout.splitlines()], {root}
    while new := {pid for pid, parent in pairs if parent in family} - family:
        family |= new
    return family


class Deployment:
    """On leaving the `with` block, every process that it started has ended."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.authority = folder / "certificates" / "ca.crt"
        self.superlink = SuperLink(f"127.0.0.1:{self.port}", str(self.authority))
        self.processes: dict[str, subprocess.Popen] = {}
        self.node_ids: dict[str, str] = {}

    def __enter__(self) -> Self:
        make_certificates(self.authority.parent, [])
        arguments = [
            "--certificates",
            self.authority.parent,
            "--port",
            self.port,
            "--state",
            self.folder / "superlink",
        ]
        self.start("superlink", [*FEDGAUGE, "superlink", *arguments])
        try:
            wait_until(self._answers, "The SuperLink's start", 60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.processes)):
            self.kill(name)

    def _answers(self) -> bool:
        try:
            return self.superlink.nodes() is not None
        except InputError:
            return False

    def start(self, name: str, command: list, cwd: Path | None = None) -> subprocess.Popen:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.processes[name]

    def kill(self, name: str) -> None:
        """Freeze the family first, so that none starts another while they are being ended."""
        process, frozen = self.processes.pop(name), set()
        while process.poll() is None and (new := _family(process.pid) - frozen):
            for pid in new:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            frozen |= new
        for pid in frozen:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()

    def store(self, site: str) -> Path:
        return self.folder / "sites" / site / "store"

    def start_site(
        self,
        site: str,
        role: str,
        *data: object,
        register: bool = True,
        authority: Path | None = None,
    ) -> None:
        key = self.store(site).with_name("key")
        if not key.exists():
            public = make_node_key(key)
            if register:
                self.node_ids[site] = self.superlink.register(public)
        connection = [
            "--superlink",
            self.superlink.address,
            "--root-certificates",
            authority or self.authority,
        ]
        own = ["--store", self.store(site), "--key", key, "--port", free_port()]
        self.start(site, [*FEDGAUGE, "site", site, "--role", role, *data, *own, *connection])

    def status(self, site: str) -> str:
        return self.superlink.nodes()[self.node_ids[site]]

    @property
    def parameters(self) -> str:
        """For `kedro run --env deployed --params`."""
        return (
            f"runtime.superlink={self.superlink.address},runtime.root_certificates={self.authority}"
        )
