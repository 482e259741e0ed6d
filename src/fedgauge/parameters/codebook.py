"""A private study's codebook, which gives each predictor's range or categories."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, ValidationError, model_validator

from fedgauge.errors import InputError
from fedgauge.parameters.kinds import (
    Group,
    Text,
)


class CodebookEntry(Group):
    """One predictor in a codebook: a number from `low` to `high`, or one of some `categories`."""

    name: Text
    low: Annotated[float, Field(gt=-1e30, lt=1e30)] | None = None
    high: Annotated[float, Field(gt=-1e30, lt=1e30)] | None = None
    categories: list[Text] = []

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        is_number = self.low is not None and self.high is not None and self.low < self.high
        if (self.low, self.high) != (None, None) if self.categories else not is_number:
            raise ValueError("it must be of one kind")
        return self


def as_entries(codebook: Any) -> Any:
    """A codebook maps names to entries. It is kept as a list, which `flatten` leaves whole."""
    if not isinstance(codebook, Mapping):
        return codebook
    entries = []
    for name, entry in codebook.items():
        try:
            entries.append(CodebookEntry(name=name, **entry))
            has_booleans = any(isinstance(value, bool) for value in entry.get("categories", []))
        except (TypeError, ValidationError):
            raise InputError(
                f'The codebook gives {entry!r} for "{name}". Write {{low: 0, high: 110}}, with low '
                "under high, or {categories: [F, M]}."
            ) from None
        if has_booleans:
            raise InputError(f'In the codebook, put the categories of "{name}" in quotes.')
    return entries


def read_codebook(path: Path) -> list[CodebookEntry]:
    """Read the entries of a codebook's YAML file."""
    try:
        codebook = yaml.load(path.read_bytes(), _Loader)
        if not (isinstance(codebook, dict) and codebook):
            raise InputError(
                'a codebook has a line for each predictor, such as "age: {low: 0, high: 110}" or '
                '"sex: {categories: [F, M]}".'
            )
        return list(as_entries(codebook))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, yaml.YAMLError) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f'{path}: cannot be read ({reason}). Check "privacy.codebook".') from None


class _Loader(yaml.BaseLoader):
    """Reads every value as text, so that a category "no" stays that, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise InputError(
                    f'line {key.start_mark.line + 1} gives "{key.value}" again. Keep one.'
                )
            seen.add(key.value)
        return mapping
