"""Arrays that carry a unit. One alone is read as its bare numbers, but several would be mixed."""

from typing import Any

from .._core.errors import type_name
from .._ffi import lib
from .._native import Call


def refuse_units(member: Any) -> None:
    """For an array of a list, `h_init`, `fill` or `q`."""
    # In pandas these attributes are a label or the tick of a date, and a proxy has every attribute.
    if type(member).__module__.startswith(("pandas", "torch.fx")):
        return
    for name in ("unit", "units"):
        if (unit := getattr(member, name, None)) is not None:
            raise TypeError(
                f"a {type_name(member)} carries a unit ({unit}), which the result would ignore; "
                "convert the arguments to one unit, and pass their bare values"
            )


def refuse_units_in_list(array: Any, call: Call) -> None:
    if call.options.flags & lib.STREAMPOL_REDUCE_LIST:
        refuse_units(array)
