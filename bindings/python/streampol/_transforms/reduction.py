"""A call as a value, which a tracer can record and a rule can rewrite."""

from array import array as typed_list
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._core.devices import HOST
from .._core.dtypes import DType, parse_dtype
from .._native import Call, Operand

Array: TypeAlias = Any
Shape: TypeAlias = tuple[Any, ...]  # An extent may be a tracer's symbol.

NEEDS = "the result's size depends on the data, which a tracer cannot see: pass "
NEEDS_NUM_KEYS = NEEDS + "num_keys"
TAKES_NO_STREAM = "a traced call runs on the stream of its program: leave out stream="
SOFTMAXES = ("softmax", "log_softmax")
OPERANDS = ("weights", "where", "index", "sorted_index", "offsets", "keys", "sorted_keys")


class Reduction(NamedTuple):
    """The arguments of `reduce`. A softmax counts as an op, and a `Groups` is its keys and their sort."""

    inputs: Sequence[Array]
    weights: Array = None
    where: Array = None
    index: Array = None
    sorted_index: Array = None  # Only a derivative uses it.
    offsets: Array = None
    keys: Array = None
    sorted_keys: Array = None
    ops: Sequence[str] = ("sum",)
    axis: Sequence[int] | None = None
    num_keys: Any = None
    num_items: Any = None
    dtype: Any = None
    h_init: Any = None
    fill: Any = None
    is_list: bool = False
    each: bool = False
    keepdims: bool = False
    exact: bool = False
    skip_nan: bool = False
    ddof: float = 0.0
    q: Any = None
    qs: Sequence[float] | None = None  # in place of q, where that is a sequence
    q_type: str = "d"  # of that sequence, as a code of the module `array`. The result's type depends on it.
    method: str = "linear"

    @property
    def labels(self) -> Array:
        return self.offsets if self.keys is None else self.keys

    @property
    def axes(self) -> list[int]:
        """Those of the first input that are reduced or divided, counted from 0."""
        ndim = self.inputs[0].ndim
        if self.axis is not None:
            return [axis % ndim for axis in self.axis]
        return list(range(ndim)) if self.labels is None else [0]

    @property
    def item_shape(self) -> Shape:
        """The first input's, after the index."""
        shape = tuple(self.inputs[0].shape)
        return shape if self.index is None else with_extent(shape, self.axes[0], self.index.shape[0])

    @property
    def result_shape(self) -> Shape:
        shape, axes = self.item_shape, self.axes
        if self.ops[0] in SOFTMAXES:
            return shape
        if self.qs is not None:
            return (len(self.qs), *self.replace(qs=None).result_shape)
        if self.is_list:
            return (len(self.inputs),) if self.each else (1,) * self.keepdims
        if self.labels is not None:
            groups = self.num_keys if self.offsets is None else self.offsets.shape[0] - 1
            return with_extent(shape, axes[0], groups)
        return tuple(1 if d in axes else n for d, n in enumerate(shape) if self.keepdims or d not in axes)

    @property
    def each_q(self) -> list[Any]:
        return [int(q) if self.q_type == "q" else q for q in self.qs or ()]

    def replace(self, **changes: Any) -> "Reduction":
        """`_replace`, which `torch.compile` cannot read in every version."""
        fields: list[Any] = [changes.get(name, self[place]) for place, name in enumerate(_FIELDS)]
        return Reduction(*fields)

    def only(self, op: str) -> "Reduction":
        """That op of the same items, without the options that it would refuse."""
        call = self.replace(ops=[op], ddof=self.ddof if op in ("var", "std") else 0.0)
        return call if op == "quantile" else call.replace(q=None, qs=None, method="linear")

    def map_arrays(self, function: Callable[[Array], Any]) -> "Reduction":
        arrays = {name: function(each) for name in OPERANDS if (each := getattr(self, name)) is not None}
        return self.replace(inputs=[function(each) for each in self.inputs], **arrays)

    def to_call(self, is_recorded: bool = False) -> Call:
        """Its outputs are a tuple."""
        arguments = self._asdict()
        inputs, ops, is_list = (arguments.pop(name) for name in ("inputs", "ops", "is_list"))
        del arguments["sorted_index"], arguments["qs"], arguments["q_type"]
        if self.qs is not None:
            arguments["q"] = typed_list(self.q_type, self.each_q)
        if ops[0] in SOFTMAXES:
            arguments["log"], ops = ops[0] == "log_softmax", ["logsumexp"]
        return Call(x=inputs if is_list else inputs[0], op=ops, is_recorded=is_recorded, **arguments)

    def without_memory(self) -> "Reduction":
        """It has the same errors and types of results. Where an extent is a symbol, all extents are 1."""
        extents = [self.num_keys, self.num_items]
        self.map_arrays(lambda array: extents.extend(array.shape))
        is_known = all(each is None or type(each) is int for each in extents)

        def stand_in(array: Array) -> Operand:
            shape = tuple(array.shape) if is_known else (1,) * array.ndim
            return Operand(0, shape, None, parse_dtype(array.dtype), HOST)

        call = self.map_arrays(stand_in)
        counts: dict[str, Any] = {
            name: 1 for name in ("num_keys", "num_items") if getattr(call, name) is not None
        }
        return call if is_known else call.replace(**counts)

    def result_dtypes(self) -> list[DType]:
        if self.keys is not None and self.num_keys is None:
            raise ValueError(NEEDS_NUM_KEYS)
        call = self.replace(sorted_keys=None).without_memory().to_call()
        return [dtype for _, dtype, _ in call.describe_outputs()]


_FIELDS = Reduction._fields


def with_extent(shape: Sequence[Any], axis: int, extent: Any) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])
