"""The demo's data, and answers for it that owe nothing to streampol."""

import abc
import array
import math
import random
import statistics
import warnings
from typing import Any

from .._core import dtypes
from .._core.dtypes import DType


class Data(abc.ABC):
    """A C-contiguous host array."""

    checker: str  # Who computes the answers.
    items: Any
    shape: tuple[int, ...]
    dtype: DType

    @abc.abstractmethod
    def plain(self, op: str) -> Any:
        """The result as a user would get it without streampol."""

    @abc.abstractmethod
    def accurate(self, op: str) -> Any:
        """The result, computed in a wider type."""

    @abc.abstractmethod
    def magnitude(self) -> Any:
        """The sum of the items' absolute values, which bounds the rounding error of their sum."""

    @abc.abstractmethod
    def random_keys(self, groups: int) -> Any:
        """An int32 for each item."""

    @abc.abstractmethod
    def by_keys(self, op: str, keys: Any, groups: int) -> Any:
        """The "sum" or "max" of each group, as a user would get it without streampol."""


class PythonData(Data):
    """Generated data, where NumPy is not installed."""

    checker = "Python"

    def __init__(self) -> None:
        generator = random.Random(0)
        self.items = array.array("f", (generator.gauss(1, 1) for _ in range(2**18)))
        self.shape = (len(self.items),)
        self.dtype = dtypes.from_name("float32")

    def plain(self, op: str) -> Any:
        items = self.items
        if op == "var":
            mean = statistics.fmean(items)
            return statistics.fmean([(item - mean) ** 2 for item in items])
        if op == "argmax":
            return items.index(max(items))
        functions: dict[str, Any] = {"sum": math.fsum, "mean": statistics.fmean, "min": min, "max": max}
        return functions[op](items)

    def accurate(self, op: str) -> Any:
        return self.plain(op)

    def magnitude(self) -> Any:
        return math.fsum(map(abs, self.items))

    def random_keys(self, groups: int) -> Any:
        return array.array("i", random.Random(1).choices(range(groups), k=len(self.items)))

    def by_keys(self, op: str, keys: Any, groups: int) -> Any:
        members: list[list[float]] = [[] for _ in range(groups)]
        for key, item in zip(keys, self.items, strict=True):
            members[key].append(item)
        return [math.fsum(each) if op == "sum" else max(each) for each in members]


class NumpyData(Data):
    checker = "NumPy"

    def __init__(self, numpy: Any, items: Any) -> None:
        self._numpy = numpy
        self.items = items.astype(items.dtype.newbyteorder("="), order="C", copy=False)
        self.shape = items.shape
        self.dtype = dtypes.from_typestr(self.items.dtype.str)

    def plain(self, op: str, **keywords: object) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NaN, infinities and no items are all fair input.
            return getattr(self._numpy, op)(self.items, **keywords)

    def accurate(self, op: str) -> Any:
        if op in ("mean", "var") or (op == "sum" and self.items.dtype.kind in "fc"):
            return self.plain(op, dtype=self._wide_type())
        return self.plain(op).item()

    def magnitude(self) -> Any:
        return self._numpy.abs(self.items.astype(self._wide_type())).sum()

    def random_keys(self, groups: int) -> Any:
        return self._numpy.random.default_rng(1).integers(groups, size=self.shape, dtype="int32")

    def by_keys(self, op: str, keys: Any, groups: int) -> Any:
        if op == "sum":
            return self._numpy.bincount(keys, self.items, groups)
        largest = self._numpy.full(groups, -math.inf, self.items.dtype)
        self._numpy.maximum.at(largest, keys, self.items)
        return largest

    def _wide_type(self) -> Any:
        numpy = self._numpy
        return numpy.promote_types(
            self.items.dtype, numpy.float64 if self.dtype.bits < 64 else numpy.longdouble
        )


def generate() -> Data:
    try:
        import numpy
    except ImportError:
        return PythonData()
    return NumpyData(numpy, numpy.random.default_rng(0).standard_normal(2**24, dtype="float32") + 1)


def load(path: str) -> Data:
    """Reads a .npy file. Whatever is wrong with it is a ValueError that names the file."""
    try:
        import numpy.lib.format
    except ImportError:
        raise ValueError(f"{path}: reading a .npy file needs NumPy (pip install numpy)") from None
    try:
        with open(path, "rb") as file:
            if not file.peek().startswith(numpy.lib.format.MAGIC_PREFIX):
                raise ValueError("not a .npy file; numpy.save writes one")
            return NumpyData(numpy, numpy.lib.format.read_array(file, allow_pickle=False))
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror or error}") from None
    except Exception as error:  # A damaged header can raise nearly anything from NumPy's parser.
        raise ValueError(f"{path}: {error}") from None
