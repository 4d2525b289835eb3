"""The objects of pandas. Its `__array__` would turn NA into NaN, and its Arrow export NaN into a null."""

from typing import Any

import numpy as np

from .arrow import from_arrow
from .items import Items, as_table, decode
from .sequences import from_objects


def from_frame(frame: Any) -> Items:
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and all(isinstance(each, np.dtype) and each.kind != "O" for each in dtypes):
        return Items(np.asarray(frame))
    return as_table([from_column(column) for _, column in frame.items()], len(frame))


def from_column(column: Any) -> Items:
    """A Series, an Index or an extension array."""
    dtype = column.dtype
    name = type(dtype).__name__
    if isinstance(dtype, np.dtype) or name in ("NumpyEADtype", "SparseDtype"):
        values = np.asarray(column)
        return from_objects(values, none_is_missing=True) if values.dtype.kind == "O" else Items(values)
    array = getattr(column, "array", column)
    if name == "CategoricalDtype":
        return decode(
            Items(array.codes).keeping(array.codes >= 0), from_column(array.categories), dtype.ordered
        )
    if name == "ArrowDtype":
        return from_arrow(array.__arrow_array__())
    if any(base.__name__ == "BaseMaskedDtype" for base in type(dtype).__mro__):
        values = getattr(array, "_data", None)  # The public way copies.
        if not isinstance(values, np.ndarray):
            values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Items(values).keeping(~array.isna())
    if name == "DatetimeTZDtype":
        raise TypeError(f"the result would lose the time zone of {dtype}; for UTC, call tz_convert(None)")
    raise TypeError(
        f"pandas items of type {dtype} are not numbers; convert them with astype, "
        "or to group by them, pass the codes of factorize()"
    )
