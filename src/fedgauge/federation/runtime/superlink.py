"""Flower's own programs, as fedgauge calls them."""

import json
import os
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from fedgauge.errors import InputError
from fedgauge.records import Json

_CONNECTION = "fedgauge"


def flower_environment(home: Path) -> dict[str, str]:
    """Flower starts its helpers by name, so this environment's scripts must be on the path."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    return os.environ | {"PATH": path, "FLWR_HOME": str(home)}


def exec_program(program: str, arguments: list[str], folder: Path) -> NoReturn:
    """Replace this process with one of Flower's, so that its id and its signals stay the same."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = flower_environment(folder.resolve() / "flower")
    os.chdir(folder)
    os.execvpe(program, [program, *arguments], environment)


def existing(path: Path | str, what: str) -> str:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file. It should be {what}.")
    return str(Path(path).resolve())


@dataclass(frozen=True)
class SuperLink:
    """A SuperLink, reached over TLS with the `flwr` command. Its user's settings are not read."""

    address: str
    root_certificates: str | None

    def call(self, *arguments: str, options: tuple[str, ...] = ()) -> Json:
        lines = [f"[superlink.{_CONNECTION}]", f"address = {json.dumps(self.address)}"]
        if self.root_certificates is not None:
            root = existing(
                self.root_certificates, "the authority that signed the SuperLink's certificate"
            )
            lines.append(f"root-certificates = {json.dumps(root, ensure_ascii=False)}")
        with tempfile.TemporaryDirectory() as home:
            Path(home, "config.toml").write_text("\n".join(lines), encoding="utf-8")
            command = ["flwr", *arguments, _CONNECTION, *options, "--format", "json"]
            environment = flower_environment(Path(home))
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
        try:
            answer: Json = json.loads(done.stdout)
        except ValueError:
            answer = {"error-message": (done.stdout + done.stderr)[-400:]}
        if not answer.get("success"):
            why = " ".join(str(answer.get("error-message")).split())
            raise InputError(
                f"The SuperLink at {self.address} did not accept flwr "
                f"{' '.join(arguments[:2])}: {why} "
                "Check that it runs, and that its certificate names this address and is "
                "signed by the root certificates."
            )
        return answer

    def register(self, public_key: Path) -> str:
        key = existing(public_key, "a site's public key")
        return str(self.call("supernode", "register", key)["node-id"])

    def nodes(self) -> dict[str, str]:
        """Each registered node's status."""
        return {node["node-id"]: node["status"] for node in self.call("supernode", "list")["nodes"]}
