"""Run a tutorial as its reader would. `python -m tools.tutorials` writes their output into them.

A `console` block holds commands, each after "$ ", and the output of the last. If that ends in a
line of "...", only its first paragraph is shown. A `python` block is run as a script, and a
`yaml` block is saved under its title.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_IN_MENU = re.findall(r"tutorials/[\w-]+\.md", (_ROOT / "mkdocs.yml").read_text("utf-8"))
TUTORIALS = [_ROOT / "docs" / page for page in _IN_MENU]

BLOCK = re.compile(r'```(console|python|yaml title="[\w.]+")\n(.*?)```', re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
_CUT = "...\n"


def followed(tutorial: str, folder: Path) -> str:
    """Run every block in `folder`, and return the tutorial with the output that they gave."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    root = folder

    def run(command: str | list[str]) -> str:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=folder,
            env=os.environ | {"PATH": path, "FEDGAUGE_NOISE_KEY": "the key of the tutorials"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
        return done.stdout.replace(f"{root}{os.sep}", "")

    def with_output(block: re.Match[str]) -> str:
        nonlocal folder
        if block[1] == "python":
            run([sys.executable, "-c", block[2]])
            return block[0]
        if block[1] != "console":
            (folder / block[1].split('"')[1]).write_text(block[2], "utf-8")
            return block[0]
        commands = list(_COMMAND.finditer(block[2]))
        output = ""
        for command in commands:
            if command[1].startswith("cd "):
                folder = folder / command[1].removeprefix("cd ")
            else:
                output = run(command[1])
        shown = block[2][commands[-1].end() :]
        if shown.endswith(_CUT):
            output = output.strip("\n").partition("\n\n")[0] + "\n" + _CUT
        return f"```console\n{block[2][: commands[-1].end()]}{output if shown else ''}```"

    return BLOCK.sub(with_output, tutorial)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:  # a reader follows them all from one folder
        for page in map(Path, sys.argv[1:] or TUTORIALS):
            page.write_text(followed(page.read_text("utf-8"), Path(work).resolve()), "utf-8")
