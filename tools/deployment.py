"""A whole deployment on loopback: a SuperLink and its sites, each a process with its own folder."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

import psutil

from fedgauge.federation.runtime.credentials import make_certificates, make_node_key
from fedgauge.federation.runtime.superlink import SuperLink

FEDGAUGE = [sys.executable, "-m", "fedgauge"]


def free_port() -> int:
    """A port that is free, as is the next."""
    while True:
        with (
            socket.create_server(("127.0.0.1", 0)) as probe,
            contextlib.suppress(OSError, OverflowError),
            socket.create_server(("127.0.0.1", probe.getsockname()[1] + 1)),
        ):
            return probe.getsockname()[1]


def wait_until(
    ready: Callable[[], object], what: str, seconds: float = 180, pause: float = 0.2
) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not happen within {seconds:g} s")
        time.sleep(pause)


class Deployment:
    """On leaving the `with` block, every process that it started has ended.

    Certificates that are in `folder` already are used.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.address, self.authority = f"127.0.0.1:{self.port}", folder / "certificates" / "ca.crt"
        if not self.authority.exists():
            make_certificates(self.authority.parent, [])
        self.superlink = SuperLink(self.address, str(self.authority))
        self.processes: dict[str, subprocess.Popen] = {}
        self.node_ids: dict[str, int] = {}

    def __enter__(self) -> Self:
        try:
            self.start_superlink()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.processes)):
            self.kill(name)
        self.superlink.__exit__()

    def start_superlink(self) -> None:
        places = ["--certificates", self.authority.parent, "--state", self.folder / "superlink"]
        self.start("superlink", [*FEDGAUGE, "superlink", "--port", self.port, *places])
        self.superlink.wait(60)

    def start(
        self,
        name: str,
        command: list,
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> subprocess.Popen:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=cwd,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.processes[name]

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name: str) -> None:
        """End a process, and any that it started, with no chance to tidy up."""
        process = self.processes.pop(name)
        if process.poll() is None:
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()
        process.wait()

    def store(self, site: str) -> Path:
        return self.folder / "sites" / site / "store"

    def key(self, site: str, register: bool = True) -> Path:
        key = self.store(site).with_name(f"{site}.key")
        if not key.exists():
            public = make_node_key(key)
            if register:
                self.node_ids[site] = self.superlink.register(public)
        return key

    def site_arguments(self, site: str, role: str, *more: object) -> list:
        """Of a flag that is in `more` too, that one counts."""
        connection = ["--superlink", self.address, "--root-certificates", self.authority]
        own = ["--store", self.store(site), "--key", self.key(site)]
        return ["site", site, "--role", role, *own, *connection, *more]

    def start_site(
        self, site: str, role: str, *more: object, environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen:
        command = [*FEDGAUGE, *self.site_arguments(site, role, *more)]
        return self.start(site, command, environment=environment)

    def status(self, site: str) -> str:
        return self.superlink.nodes()[self.node_ids[site]].status

    def wait_for(self, *sites: str) -> None:
        def joined() -> bool:
            for site in sites:
                if self.processes[site].poll() is not None:
                    raise RuntimeError(f"The site {site} has ended:\n{self.log(site)}")
            nodes = self.superlink.nodes()
            return all(nodes[self.node_ids[site]].online for site in sites)

        wait_until(joined, "The sites' joining")

    @property
    def parameters(self) -> str:
        """For `kedro run --env deployed --params`."""
        return f"runtime.superlink={self.address},runtime.root_certificates={self.authority}"
