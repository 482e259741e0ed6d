"""The gate through which every reply of a site, and every part of a release, passes."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from fedgauge.disclosure.declarations import DECLARATIONS
from fedgauge.errors import InputError

R = TypeVar("R", bound=BaseModel)


class DisclosureError(InputError):
    """A value may not leave its site. The message quotes no patient's data."""


def let_out(value: R, min_cell: int) -> R:
    """Return `value` if it, and every record inside it, meets the rules that its type declares.

    Raises
    ------
    DisclosureError
        If a rule is broken, or a type has no declaration.
    """
    if not isinstance(value, BaseModel):
        raise DisclosureError("Disclosure control refused a value that is not a typed record.")
    for record in _records_in(value):
        name = type(record).__name__
        declaration = DECLARATIONS.get(type(record))
        if declaration is None:
            raise DisclosureError(f"Disclosure control refused {name}, which declares no contents.")
        for rule in declaration.rules:
            if breach := rule(record, min_cell):
                raise DisclosureError(f"Disclosure control refused {name}: {breach}.")
    return value


def _records_in(value: Any) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        items = [field for _, field in value]
    elif isinstance(value, Mapping):
        items = list(value.values())
    else:
        items = list(value) if isinstance(value, list | tuple) else []
    for item in items:
        yield from _records_in(item)


def types_in(annotation: Any) -> list[type[BaseModel]]:
    """List the record types that a value of this type can hold, itself first, each one once."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        found = [annotation]
        parts = [field.annotation for field in annotation.model_fields.values()]
    else:
        found = []
        parts = list(get_args(annotation))
    for part in parts:
        found += types_in(part)
    return list(dict.fromkeys(found))


def contents_of(kind: type[BaseModel]) -> list[str]:
    """Return the sentences in which a type, and the types inside it, declare what they hold."""
    return list(dict.fromkeys(DECLARATIONS[inner].holds for inner in types_in(kind)))


def contents_in(value: BaseModel) -> list[str]:
    """Return the same sentences for just the records that one value holds."""
    return list(dict.fromkeys(DECLARATIONS[type(each)].holds for each in _records_in(value)))
