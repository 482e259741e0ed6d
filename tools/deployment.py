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
    """Return a free loopback port whose next port is free too, as a SuperLink needs."""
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
    """Call `ready` until it returns a true value. After `seconds`, raise an error about `what`."""
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} did not happen within {seconds:g} s")
        time.sleep(pause)


class Deployment:
    """A SuperLink, and any other processes that are started through it. Use it in a `with` block.

    The SuperLink starts on entering the block, and every process is ended on leaving it.

    Parameters
    ----------
    folder : Path
        Receives the certificates, the SuperLink's state, the sites' stores and each process's log.
        Certificates that are there already are used.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.authority = folder / "certificates" / "ca.crt"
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
        """Start the SuperLink, or start it again, and wait until it answers."""
        folders = ["--certificates", self.authority.parent, "--state", self.folder / "superlink"]
        self.start("superlink", [*FEDGAUGE, "superlink", "--port", self.port, *folders])
        self.superlink.wait(60)

    def start(
        self,
        name: str,
        command: list,
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> subprocess.Popen:
        """Start a process under this name, with `environment` added to that of this process."""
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
        """Return all that the processes of this name have printed."""
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name: str) -> None:
        """Kill a process and its children, with no chance for them to clean up."""
        process = self.processes.pop(name)
        if process.poll() is None:
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()
        process.wait()

    def store(self, site: str) -> Path:
        """Return a site's working folder."""
        return self.folder / "sites" / site / "store"

    def key(self, site: str, register: bool = True) -> Path:
        """Return a site's private key file. The first call makes it, and may register it."""
        key = self.store(site).with_name(f"{site}.key")
        if not key.exists():
            public = make_node_key(key)
            if register:
                self.node_ids[site] = self.superlink.register(public)
        return key

    def site_arguments(self, site: str, role: str, *more: object) -> list:
        """Return the arguments of `fedgauge site`. An option in `more` overrides the default."""
        connection = ["--superlink", self.address, "--root-certificates", self.authority]
        files = ["--store", self.store(site), "--key", self.key(site)]
        return ["site", site, "--role", role, *files, *connection, *more]

    def start_site(
        self, site: str, role: str, *more: object, environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen:
        """Start a site, with the further arguments in `more`."""
        command = [*FEDGAUGE, *self.site_arguments(site, role, *more)]
        return self.start(site, command, environment=environment)

    def status(self, site: str) -> str:
        """Return a site's status at the SuperLink: "registered", "online" or "offline"."""
        return self.superlink.nodes()[self.node_ids[site]].status

    def wait_for(self, *sites: str) -> None:
        """Wait until these sites are online. Raise an error if the process of one has ended."""

        def joined() -> bool:
            for site in sites:
                if self.processes[site].poll() is not None:
                    raise RuntimeError(f"The site {site} has ended:\n{self.log(site)}")
            nodes = self.superlink.nodes()
            return all(nodes[self.node_ids[site]].online for site in sites)

        wait_until(joined, "The sites' joining")

    @property
    def parameters(self) -> str:
        """The value of `kedro run --params` that points a study at this SuperLink."""
        return f"runtime.superlink={self.address},runtime.root_certificates={self.authority}"
