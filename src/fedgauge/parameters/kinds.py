"""The kinds of value that a parameter can have, and the base of every group of them."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _as_text(value: Any) -> Any:
    """YAML reads a site called 12 as a number, and an outcome called yes as true."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _number_as_text(value: Any) -> Any:
    return _as_text(value) if isinstance(value, int | float) else value


def as_texts(value: Any) -> Any:
    """A single value stands for a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    return [_as_text(item) for item in items]


Text = Annotated[str, BeforeValidator(_number_as_text)]
Texts = Annotated[list[str], BeforeValidator(as_texts)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
ShareOrAll = Annotated[float, Field(gt=0, le=1)]
# For each metric, a number or a text such as "0.8..1.25". `parse_minimum` checks the values.
Minimums = dict[str, Annotated[float, Field(strict=True, allow_inf_nan=False)] | str]


class Group(BaseModel):
    """An immutable group of parameters, in which an unknown name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
