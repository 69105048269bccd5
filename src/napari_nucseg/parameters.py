"""Declare a parameter once; widgets, command options and stored files derive from that."""

import dataclasses
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self, get_args

from cachetools import cached

from .errors import NucsegError


@dataclasses.dataclass(frozen=True)
class Description:
    """What a user needs to know to set one parameter."""

    label: str
    help: str
    unit: str = ""
    """A unit that holds "µm" is read as pixels where the pixel size is unknown."""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    captions: tuple[str, ...] = ()
    """What a widget shows for each of `choices`, where these would mean nothing to a user."""
    advanced: bool = False
    """Shown under the widget's fold."""


def parameter(default: Any, label: str, help: str, **details: Any) -> Any:
    """A field of a `Parameters` dataclass. `details` are those of `Description`."""
    description = Description(label, help, **details)
    return dataclasses.field(default=default, metadata={"description": description})


@dataclasses.dataclass(frozen=True)
class Parameters:
    """Base of the frozen settings classes: checks values and converts to and from plain data.

    A field is a bool, int, float or str. Where its annotation allows `None`, that means unknown,
    or left to the method.
    """

    def __post_init__(self) -> None:
        for name, (kind, optional, description) in _declared(type(self)).items():
            if (value := getattr(self, name)) is not None or not optional:
                object.__setattr__(self, name, _checked(name, value, kind, description))

    @classmethod
    def descriptions(cls) -> dict[str, Description]:
        """Every parameter by name, in the order declared."""
        return {name: description for name, (*_, description) in _declared(cls).items()}

    @classmethod
    def kind(cls, name: str) -> type:
        """The parameter's type, without `None`."""
        return _declared(cls)[name][0]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Settings from names and values; those left out keep their defaults."""
        known = _declared(cls)
        if unknown := [str(name) for name in values if name not in known]:
            raise NucsegError(
                f"Unknown setting {', '.join(unknown)}. The settings are: {', '.join(known)}."
            )
        return cls(**values)

    @classmethod
    def among[T](cls, values: Mapping[str, T]) -> dict[str, T]:
        """Those of `values` that are parameters of this class."""
        return {name: values[name] for name in cls.descriptions() if name in values}

    @classmethod
    def check(cls, values: Mapping[str, object]) -> None:
        """Refuse any of this class's values that is out of its range, whatever the others are."""
        for name, description in cls.descriptions().items():
            if name in values:
                _checked(name, values[name], cls.kind(name), description)

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def replace(self, **changes: Any) -> Self:
        return self.from_dict(self.to_dict() | changes)

    def filled(self, **values: Any) -> Self:
        """The same, with these values where there are none."""
        return self.replace(**{k: v for k, v in values.items() if getattr(self, k) is None})


@cached({})
def _declared(settings: type) -> dict[str, tuple[type, bool, Description]]:
    """Each parameter's type, whether it may be `None`, and its description."""
    declared = {}
    for field in dataclasses.fields(settings):
        kinds = get_args(field.type) or (field.type,)
        declared[field.name] = kinds[0], type(None) in kinds, field.metadata["description"]
    return declared


def _checked(name: str, value: Any, kind: type, description: Description) -> Any:
    """`value` as a plain `kind`, or an error that says what is allowed."""
    low, high = description.limits or (-math.inf, math.inf)
    if kind is bool:
        fits = value in (True, False)
    elif kind is str:
        fits = isinstance(value, str) and value in (description.choices or (value,))
    else:
        number = isinstance(value, (kind, Integral if kind is int else Real))
        fits = number and type(value) is not bool and math.isfinite(value) and low <= value <= high
    if fits:
        return kind(value)
    allowed = {bool: "true or false", str: "text", int: "a whole number"}.get(kind, "a number")
    if description.limits:
        allowed += f" from {low:g} to {high:g}"
    allowed = " or ".join(map(repr, description.choices)) or allowed
    raise NucsegError(f"{name} must be {allowed}, not {value!r}.")
