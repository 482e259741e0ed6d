"""Write the parts of the docs that come from the code: `python -m tools.generated_docs`.

A page marks such a part with the comments that `filled` looks for. The results are committed, so
that the pages read well as plain files, and a test fails if they are out of date.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import click

import fedgauge
from fedgauge.cli.main import main as commands
from fedgauge.disclosure.gate import contents_of
from fedgauge.disclosure.tables import TABLES
from fedgauge.federation.permissions import steps_of
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.registry import METRICS
from fedgauge.parameters.study import TRACKS
from fedgauge.release.class_scores import ClassScoreSchema, ClassScoreSummary
from fedgauge.release.federated import FederatedSummary
from fedgauge.release.findings import FindingsSchema, NoSummary
from fedgauge.release.model_card import ModelCard
from fedgauge.release.networks import NetworkSummary
from fedgauge.release.score_column import ScoreSummary

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"

_RELEASES = {
    "Every release": (ModelCard,),
    "A release for a table": (TableSchema, FederatedSummary, ScoreSummary),
    "A release for images or classes": (
        ImageSchema,
        ClassScoreSchema,
        NetworkSummary,
        ClassScoreSummary,
    ),
    "A release for several findings": (FindingsSchema, NoSummary),
}
RELEASE_PARTS = tuple(kind for kinds in _RELEASES.values() for kind in kinds)

_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SECTION = re.compile(r"^([\w ]+)\n-{3,}\n", re.MULTILINE)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for row in rows:
        yield "| " + " | ".join(cell.replace("|", "&#124;") for cell in row) + " |"


def steps() -> Iterator[str]:
    """What each reply of a site holds."""
    rows = [
        (f"`{name}`", " ".join(contents_of(step.reply_type)))
        for name, step in steps_of(TRACKS).items()
    ]
    return _table(["Step", "Its reply holds"], rows)


def releases() -> Iterator[str]:
    """What each kind of release holds, besides the model."""
    for title, kinds in _RELEASES.items():
        yield from [f"**{title}**", ""]
        sentences = dict.fromkeys(sentence for kind in kinds for sentence in contents_of(kind))
        yield from (f"- {sentence}" for sentence in sentences)
        yield ""


def tables() -> Iterator[str]:
    """What each table of a study holds."""
    return _table(["Table", "Holds"], [(f"`{name}`", text) for name, text in TABLES.items()])


def metrics() -> Iterator[str]:
    """The metric registry."""
    limits = {"higher": "A least value", "lower": "A greatest value", "within": "A range"}
    rows = [
        (f"`{m.name}`", m.meaning, limits[m.better], "No" if m.label_free else "Yes")
        for m in METRICS
    ]
    return _table(["Metric", "Meaning", "Its minimum is", "Needs labels"], rows)


def command_reference() -> Iterator[str]:
    """Each command's help."""
    parent = click.Context(commands, info_name="fedgauge")
    for name, command in sorted(commands.commands.items()):
        context = click.Context(command, parent, name)
        usage = " ".join(["fedgauge", name, *command.collect_usage_pieces(context)])
        yield from [f"## {name}", "", "```", usage, "```", "", inspect.cleandoc(command.help), ""]
        flags = [option for option in command.params if isinstance(option, click.Option)]
        options = filter(None, (option.get_help_record(context) for option in flags))
        rows = [(f"`{flag.replace('|', ', ')}`", text) for flag, text in options]
        if rows:
            yield from [*_table(["Option", "Meaning"], rows), ""]


def python_reference() -> Iterator[str]:
    """The signature and docstring of each public name."""
    for name in sorted(set(fedgauge.__all__) - {"__version__"}, key=str.lower):
        documented = getattr(fedgauge, name)
        yield from [f"## {name}", ""]
        if inspect.isfunction(documented) or name == "KeepCheckpoints":
            yield from ["```text", _signature(name, documented), "```", ""]
        summary, *sections = _SECTION.split(inspect.getdoc(documented).replace("``", "`"))
        yield from [summary.strip(), ""]
        for title, text in zip(sections[::2], sections[1::2], strict=True):
            yield from [f"**{title}**", "", *_section(title, text.strip()), ""]


def _signature(name: str, function: Callable) -> str:
    parts = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if parameter.default is not parameter.empty:
            default = getattr(parameter.default, "__name__", repr(parameter.default))
            parts.append(f"{parameter.name}={default}")
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            parts.append(parameter.name)
    return textwrap.fill(f"fedgauge.{name}({', '.join(parts)})", 90, subsequent_indent="    ")


def _section(title: str, text: str) -> Iterator[str]:
    """Turn a section of a NumPy-style docstring into Markdown."""
    if title == "Examples":
        yield from ["```pycon", text, "```"]
        return
    if title == "References":
        yield text
        return
    entries, *closing = text.split("\n\n")
    for entry in re.split(r"\n(?=\S)", entries):
        heading, *lines = entry.split("\n")
        names, _, kind = heading.partition(" : ")
        described = " ".join(line.strip() for line in lines)
        yield f"- `{names}`" + (f" ({kind})" if kind else "") + (f": {described}" if lines else "")
    for paragraph in closing:
        yield from ["", paragraph]


def parameters() -> Iterator[str]:
    """The project's own file of parameters, which a test holds equal to the code's defaults."""
    yield from ["```yaml", (ROOT / "conf/base/parameters.yml").read_text("utf-8").strip(), "```"]


_PARTS = {
    part.__name__: part
    for part in (steps, releases, tables, metrics, command_reference, python_reference, parameters)
}


def filled(page: str) -> str:
    """Return a page's text with each marked part written anew."""

    def written(match: re.Match[str]) -> str:
        text = "\n".join(_PARTS[match[2]]()).strip()
        return f"{match[1]}\n{text}\n\n{match[3]}"

    return _MARKED.sub(written, page)


if __name__ == "__main__":
    for path in DOCS.rglob("*.md"):
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
