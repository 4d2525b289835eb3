"""Struct types, for values on the host and in Python operators."""

import typing
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ._records import canonical
from ._seam import type_name

__all__ = ["gpu_struct"]


class Struct:
    """The base of the classes that `gpu_struct` makes."""

    dtype: ClassVar[Any]
    _field_types: ClassVar[dict[str, Any]]  # A dtype or another struct for each.

    def __init__(self, *values: Any, **named: Any) -> None:
        """Takes the fields in order, by name, or in one dict."""
        fields = self._field_types
        if len(values) == 1 and isinstance(values[0], Mapping) and not named:
            named = dict(values[0])
            values = values[1:]
        given = dict(zip(fields, values, strict=False), **named)
        if len(values) + len(named) != len(fields) or given.keys() != fields.keys():
            raise TypeError(f"{type(self).__name__} takes one value for each of {', '.join(fields)}")
        for name, kind in fields.items():
            setattr(self, name, _as_field(kind, given[name]))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)}" for name in self._field_types)
        return f"{type(self).__name__}({fields})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        record = np.zeros((), type(self).dtype)
        for name in self._field_types:
            record[name] = np.asarray(getattr(self, name))
        return record if dtype is None else record.astype(dtype)


def is_struct_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Struct)


def _as_field(kind: Any, value: Any) -> Any:
    if not is_struct_class(kind):
        return kind.type(value)
    if isinstance(value, Struct):
        value = [getattr(value, name) for name in value._field_types]
    return kind(value) if isinstance(value, Mapping) else kind(*value)


def _field_type(name: str, kind: Any) -> Any:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"the field name {name!r} is not a valid Python identifier")
    if is_struct_class(kind):
        return kind
    return gpu_struct(kind, name) if isinstance(kind, Mapping) or np.dtype(kind).names else canonical(kind)


def gpu_struct(field_dict: Any, name: str = "AnonymousStruct") -> Any:
    """A struct class, from an annotated class, a dict of the fields' types or a structured `numpy.dtype`.

    Its `dtype` is the type of its arrays. In a Python operator, its fields are read by name or by number.
    """
    if isinstance(field_dict, type):
        name, field_dict = field_dict.__name__, typing.get_type_hints(field_dict)
    elif isinstance(field_dict, np.dtype):
        field_dict = {field: field_dict[field] for field in field_dict.names or ()}
    if not isinstance(field_dict, Mapping):
        raise TypeError(f"gpu_struct takes a class, a dict or a numpy.dtype, not {type_name(field_dict)}")
    if not field_dict:
        raise ValueError(f"the struct {name} has no fields")
    fields = {field: _field_type(field, kind) for field, kind in field_dict.items()}
    dtype = canonical(
        [(field, kind.dtype if is_struct_class(kind) else kind) for field, kind in fields.items()]
    )
    return type(name, (Struct,), {"dtype": dtype, "_field_types": fields})
