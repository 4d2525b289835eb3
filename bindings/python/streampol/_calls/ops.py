"""The reduction operations."""

import enum
from collections.abc import Sequence

from .._core import dtypes
from .._core.cache import Cache
from .._core.dtypes import DType
from .._core.errors import check, type_name
from .._ffi import ffi, lib
from .custom import CustomOp


class Op(str, enum.Enum):
    """A reduction. Calls take its string as well."""

    SUM = "sum"
    PROD = "prod"
    MIN = "min"
    MAX = "max"
    ARGMIN = "argmin"
    ARGMAX = "argmax"
    MEAN = "mean"
    VAR = "var"
    STD = "std"
    NORM1 = "norm1"
    NORM2 = "norm2"
    LOGSUMEXP = "logsumexp"
    ANY = "any"
    ALL = "all"
    COUNT_NONZERO = "count_nonzero"
    BIT_AND = "bit_and"
    BIT_OR = "bit_or"
    BIT_XOR = "bit_xor"
    COUNT = "count"
    ABSMAX = "absmax"
    MEDIAN = "median"
    QUANTILE = "quantile"

    __str__ = str.__str__


Ops = Op | str | CustomOp | Sequence[Op | str]


def _look_up_code(name: str) -> int:
    code = ffi.new("streampol_op *")
    # Escaped, so that a null byte cannot cut a wrong name down to a right one.
    check(lib.streampol_op_from_name(name.encode("unicode_escape"), code))
    return int(code[0])


def result_dtype(op: object, dtype: DType) -> DType:
    """The type that `op` gives by default for items of `dtype`."""
    result = ffi.new("streampol_dtype *")
    check(lib.streampol_result_dtype(op_code(op), dtype.fields, result))
    return dtypes.from_fields(result.code, result.bits, result.lanes)


op_codes = Cache(_look_up_code)


def op_code(op: object) -> int:
    """The `streampol_op` that an `op` argument names."""
    if not isinstance(op, str):
        raise TypeError(f"op must be a string, an Op or a CustomOp by itself, not {type_name(op)}")
    return op_codes[op]
