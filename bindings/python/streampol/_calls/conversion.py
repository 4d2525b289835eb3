"""A call's arguments as arrays that it can read. Missing items end up in `where`, and missing keys as -1."""

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._core.devices import HOST
from .._core.errors import TracedError
from .._core.protocols import is_torch_host_stream
from .._core.uncompiled import is_tensor
from .._inputs import OPERANDS
from .._inputs.converter import Converter, layers_of
from .._inputs.items import Items, are_times, as_ticks, join
from .._inputs.iterables import settle
from .._inputs.sequences import has_arrays
from .._inputs.times import Times
from .._libraries.by_type import adapters
from .._libraries.generic import adapter_of_any_library
from .._libraries.numpy import from_numpy_dtype, to_numpy_dtype
from .._libraries.units import refuse_units
from .._native import Call, read_count
from .groups import Groups
from .ops import result_dtype
from .plan import Plan

_OTHER_NAMES = {"d_in": "x", "u": "x", "v": "weights"}
_OF_ONE_ARRAY = (*OPERANDS, "axis", "num_items")


class Arguments:
    """Those of a `Call`, with the input as `x`: as they were given, and in a form that can be read again."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = {_OTHER_NAMES.get(name, name): value for name, value in given.items()}
        self.settled = self.given | {
            name: settle(self.given[name]) for name in ("x", *OPERANDS) if self.given.get(name) is not None
        }


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if isinstance(error, TracedError):
            raise
        raise TypeError(f"{name}: {error}") from None


class Conversion:
    """Converts at once. `arguments` then has the plain ones."""

    def __init__(self, source: Arguments) -> None:
        self.source = source
        self._given = given = source.settled
        self.arguments = arguments = dict(given)
        if is_torch_host_stream(given.get("stream")):  # PyTorch's work on the host is finished on return too.
            arguments["stream"] = None
        self._converter = Converter(arguments.get("stream"))
        op = given.get("op", "softmax" if "log" in given else "quantile" if "q" in given else "sum")
        self._is_tuple = isinstance(op, (list, tuple))
        self._ops = list(op) if self._is_tuple else [op]
        self._amend: Callable[[str, Any], None] | None = None  # takes each op and its finished result
        self._host_keys: Any = None  # those that were copied to a GPU

        x = self._read_input(given["x"])
        time_type = x.values.dtype if are_times(x.values) else None
        if time_type is not None:
            self._converter.stream_on(HOST)  # It refuses any other.
            self._converter.wait()
            x = as_ticks(x, bool(given.get("skip_nan")))
        arguments["x"] = x.values
        present = {name: self._read_operand(name) for name in OPERANDS if given.get(name) is not None}
        self._leave_out(x.present, present.get("weights"), present.get("index"))
        if any(arguments.get(name) is not None for name in OPERANDS):
            self._upload()
        self.times = None if time_type is None else Times(time_type, arguments, self._ops)

    def changes(self) -> list[str]:
        """The names of the arguments that were converted."""
        return [name for name, value in self.arguments.items() if value is not self.source.given.get(name)]

    def to_call(self) -> Call:
        """The reduction. For times, it is the first of several."""
        if self.times is not None:
            return self.times.first_call()
        arguments = self.arguments
        if self._host_keys is not None and arguments.get("num_keys") is None and "d_out" not in arguments:
            arguments = {**arguments, "num_keys": _count_keys(self._host_keys)}
        return Call(**arguments)

    def describe(self) -> str:
        """Checks the call, which has its outputs, and gives the planner's choice."""
        if self.times is None:
            return Plan._from_call(self.to_call())._describe()
        self.times.check_outputs()
        return "several calls on the times as int64"

    def run(self) -> Any:
        is_new = "d_out" not in self.arguments
        if self.times is not None:
            results = self.times.run()
        elif is_new:
            made = self.to_call().run_into_new()
            results = list(made) if self._is_tuple else [made]
        else:
            self.to_call().run(None)
        if self._amend is not None:
            after = Converter(self._converter.request)  # It waits anew, for this call.
            outputs = results if is_new else _as_list(self.arguments["d_out"])
            for op, out in zip(self._ops, outputs, strict=True):
                self._amend(op, after.view(out, "the output"))
        return None if not is_new else tuple(results) if self._is_tuple else results[0]

    # ---- The input

    def _read_input(self, x: Any) -> Items:
        if not isinstance(x, (list, tuple)):
            return self._converter.unwrap(x)
        if not x:  # It is refused, as nothing tells the result's library or device.
            return Items(x)
        if not has_arrays(x) and not self._given.get("each"):
            return self._converter.unwrap(x)
        for layer in itertools.chain.from_iterable(map(layers_of, x)):
            refuse_units(layer)
        parts = [
            self._converter.unwrap([each] if isinstance(each, (int, float, complex)) else each) for each in x
        ]
        if "log" in self._given or any(self._given.get(name) is not None for name in _OF_ONE_ARRAY):
            # The call words the refusal.
            return Items(
                [part.values.view(np.int64) if are_times(part.values) else part.values for part in parts]
            )
        if any(part.present is not None or are_times(part.values) for part in parts):
            return self._join(parts)
        arrays = [part.values for part in parts]
        return Items(x if all(map(operator.is_, arrays, x)) else arrays)

    def _join(self, parts: list[Items]) -> Items:
        """A list takes no `where`, so it becomes one array, and with `each` that array's segments."""
        flat = [
            Items(self._converter.view(part.values, "an array"), part.present).reshaped(-1) for part in parts
        ]
        if self.arguments.pop("each", False):
            offsets = np.array([0, *itertools.accumulate(len(part.values) for part in flat)])
            self.arguments["offsets"] = offsets
            if {"argmin", "argmax"} & set(self._ops):
                self._amend = self._count_from_own_start
        return join(flat)

    def _count_from_own_start(self, op: str, result: Any) -> None:
        """A segment's arg op counts rows of the input, but that of a list's array its own."""
        if op in ("argmin", "argmax"):
            shape = {name: self.arguments.get(name) for name in ("x", "offsets", "where", "skip_nan")}
            # An array with none has the fill, which stays as it is.
            has_items = Call(**shape, op="count").run_into_new().reshape(result.shape) > 0
            starts = self.arguments["offsets"][:-1].reshape(result.shape)
            np.subtract(result, starts, out=result, where=has_items & (result >= 0), casting="unsafe")

    # ---- The other operands

    def _read_operand(self, name: str) -> Any:
        """Sets the argument, and gives which of its items are present, if the call has yet to learn that."""
        value = self._given[name]
        if isinstance(value, Groups):
            return None
        with _naming(name):
            if name == "weights":
                items = self._converter.unwrap(value)
            else:
                items = self._converter.unwrap_labels(value, bool if name == "where" else np.int64)
            self.arguments[name] = self._converter.as_keys(items) if name == "keys" else items.values
        if items.present is not None and name == "offsets":
            raise ValueError("an offset is missing, so two segments have no boundary; fill it in")
        if items.present is not None and name != "keys" and name != "weights":
            self.arguments[name] = items.zero_filled()
        return items.present

    def _leave_out(self, x: Any, weights: Any, index: Any) -> None:
        """Each is None, or says which items of that argument are present."""
        arguments = self.arguments
        if x is None and weights is None and index is None:
            return
        if x is not None and arguments.get("num_items") is not None:
            x = self._take_first(x)
        if "log" in arguments:
            self._give_no_share(x)
            return
        if not all(isinstance(op, str) for op in self._ops):
            self._drop_missing(x)
            return
        axes = () if arguments.get("axis") is None else tuple(np.ravel(arguments["axis"]))
        ndim = len(Call(arrays=_as_list(arguments["x"])).inputs[0].shape)
        masks = [_along(axes, each, ndim) for each in (weights, index) if each is not None]
        if x is not None and arguments.get("index") is not None:
            rows = arguments["index"]
            rows = self._converter.view(rows.keys if isinstance(rows, Groups) else rows, "index")
            # The call reports a bad index.
            x = x.take(rows.astype(np.intp), axes[0] if axes else 0, mode="clip")
        masks += [] if x is None else [x]
        if arguments.get("where") is not None:
            masks.append(self._converter.view(arguments["where"], "where"))
            if masks[-1].dtype != bool:  # The call refuses it.
                return
        arguments["where"] = masks[0]
        for mask in masks[1:]:
            arguments["where"] = np.asarray(arguments["where"] & mask)

    def _take_first(self, present: Any) -> Any:
        """`num_items` takes no `where`, so it is applied here, once the library has checked it."""
        arguments = self.arguments
        Call(**{name: arguments.get(name) for name in ("x", *_OF_ONE_ARRAY)}).describe_outputs()
        count = read_count(arguments.pop("num_items"), "num_items")
        shape = (count, *[1] * (present.ndim - 1))  # for keepdims
        arguments["x"] = arguments["x"].reshape(-1)[:count].reshape(shape)
        return present.reshape(-1)[:count].reshape(shape)

    def _give_no_share(self, present: Any) -> None:
        """Nor does a softmax. A missing item gets the share of a row with no key."""
        x, nothing = self.arguments["x"], -np.inf if self.arguments["log"] else 0
        floats = x.astype(to_numpy_dtype(result_dtype("logsumexp", from_numpy_dtype(x.dtype))))
        floats[~present] = -np.inf
        self.arguments["x"] = floats
        self._amend = lambda _, shares: np.putmask(shares, ~present, nothing)

    def _drop_missing(self, present: Any) -> None:
        """Nor does a custom op."""
        x = self.arguments["x"]
        if present is None or any(self.arguments.get(name) is not None for name in _OF_ONE_ARRAY):
            raise ValueError(
                "a custom op leaves out missing items only of a whole array; fill them with its identity"
            )
        self.arguments["x"] = x[present].reshape(-1, *[1] * (x.ndim - 1))

    def _upload(self) -> None:
        """Copies the host's operands of a GPU input, on the stream that the call will take."""
        arguments, converter = self.arguments, self._converter
        call = Call(x=arguments["x"], stream=converter.request)
        if call.stream is None or call.device == HOST:
            return
        like = call.given_inputs[0]
        for name in OPERANDS:
            given = arguments.get(name)
            array = given.keys if isinstance(given, Groups) else given
            with _naming(name):
                if array is None or Call(arrays=[array]).device != HOST:
                    continue
            if call.stream._is_capturing():
                raise ValueError(f"a CUDA graph cannot capture the copy of {name}; move it to the GPU first")
            converter.wait()
            if name == "keys":
                self._host_keys = given
            if is_tensor(array) and (array.requires_grad or is_tensor(like)):
                adapter = adapters[type(array)]
            else:
                adapter, array = adapters[type(like)], converter.view(array, name)
            upload = adapter.upload or getattr(adapter_of_any_library(call.device), "upload", None)
            if upload is None:
                raise TypeError(
                    f"{name} is on the host, and copying it takes CuPy or PyTorch; move it to the GPU"
                )
            arguments[name] = upload(like, array, call.device, converter.stream_on(call.device))


def _count_keys(keys: Any) -> int:
    """On the host that takes no wait for the GPU."""
    if isinstance(keys, Groups):
        return len(keys)
    ((shape, _, _),) = Call(x=keys, keys=keys).describe_outputs()
    return shape[0]


def _as_list(x: Any) -> Any:
    return x if isinstance(x, (list, tuple)) else [x]


def _along(axes: tuple[int, ...], mask: Any, ndim: int) -> Any:
    """Weights and an index run along the reduced axes, where a mask would broadcast to the last ones."""
    if mask.ndim >= ndim:
        return mask
    wide = mask.reshape(mask.shape + (1,) * (ndim - mask.ndim))
    return np.moveaxis(wide, range(mask.ndim), axes) if len(axes) == mask.ndim else wide
