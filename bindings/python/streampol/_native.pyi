"""The C code in ../native. It reads arguments and arrays, and passes them to the library.

It trusts the package to give it the types below.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

from typing_extensions import Self

from ._core.dtypes import DType
from ._core.streams import Stream, StreamLike

def connect(**hooks: object) -> None:
    """Lends objects for the life of the process. `_calls/hooks.py` lends these before any call:

    check, type_name, parse_dtype, from_dlpack, borrow_stream, current, wait_for_calling_task, hold,
        refuse_units: those functions.
    dtypes: a `Cache` of each `DType`, by the four bytes of a `streampol_dtype` as a little-endian number.
    adapters, readers: a `Cache` by the type of an array.
    op_codes, wrappers: a `Cache` by the name of an op; by (handle, GPU).
    custom_op_type, stream_type: classes whose objects have the C object's `_address`.
    groups_type: a class whose objects have `_parts`, which `readers` can read: keys and their sort.
    real_type: `numbers.Real`.
    tasks_seen: a list that is empty while `wait_for_calling_task` has nothing to do.
    follow_gradient: takes the place of `Call.launch` where autograd may record the call.
    traced_error: a class of exception.
    recover: gets an `Entry`, its refusal and its arguments. Gives the result, or NotImplemented.

    A library's file lends those that have its name, before its reader is called:

    numpy_dtypes, torch_dtypes: a `Cache` of the `DType` for each of the library's types.
    cupy_stream, torch_stream: give the current stream on a GPU, as an object with `ptr`, and as a handle.
    cupy_null_handle, cupy_device: what a `ptr` of 0 stands for; a function that gives the current GPU.
    torch_exchange, torch_describe: the capsule of DLPack's C exchange API or None; the reader without it.
    torch_has_key: 0, or the address of a function that says whether this thread has a dispatch key.
    torch_refuse_if_watched: gets each tensor while the thread has one of three `torch_tracing_keys`, or
        `torch_forward_ad`, a module's dict, has a level.
    torch_refuse_storage, torch_copy_with_grad: get a tensor without memory; an h_init that requires grad.
    torch_is_grad_enabled, torch_is_autocasting, torch_count_writes: PyTorch's own.
    torch_autocast_dtype: gives a call's `dtype` under autocast.
    torch_scratch: gives a tensor of so many bytes on a GPU.
    """

class Operand:
    """One array of one call. `owner` keeps its memory alive, and the strides are in bytes.

    `stream` is the handle of the stream on which the array's library works with it, or 0. `is_current` says
    that this is the library's current stream, in whose order it reuses memory, as CuPy and PyTorch do.
    """

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType
    device: int
    owner: Any
    stream: int
    is_current: bool
    requires_grad: bool
    def __init__(
        self,
        address: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None,
        dtype: DType,
        device: int,
        owner: object = None,
        stream: int = 0,
        /,
    ) -> None: ...

def read_numpy(array: Any, call: Call, writable: bool, /) -> Operand: ...
def read_cupy(array: Any, call: Call, writable: bool, /) -> Operand: ...
def read_torch(array: Any, call: Call, writable: bool, /) -> Operand: ...
def read_capsule(capsule: object, array: object, writable: bool, stream: int, /) -> Operand:
    """Takes the tensor out of a DLPack capsule. Its deleter runs when the result is dropped."""

def read_count(count: SupportsIndex, name: str, /) -> int:
    """The value of the argument `name`, which counts items."""

class Options:
    """What a call does, apart from its arrays."""

    address: int  # of its streampol_reduce_options
    flags: int
    ops: tuple[Any, ...]  # their names, that of a softmax, or the CustomOp
    h_init_with_grad: Any

# Takes the addresses of a call's streampol_array[], its streampol_reduce_options and its stream.
Work: TypeAlias = Callable[[int, int, int], None]

class Call:
    """Reads any arguments of `reduce` and `reduce_into`, a softmax's `log`, and a custom op's `context`.

    `arrays` are inputs that form no list to reduce.
    `sorted_keys` is the sort of a `Groups`. `is_recorded` says that PyTorch has seen the call as an op.
    An `Operand` may stand for an array. `stream` is None for a host call that finishes before it returns.
    """

    options: Options
    inputs: list[Operand]
    outputs: list[Operand]
    given_inputs: list[Any]  # the arrays themselves
    given_outputs: list[Any]
    given_operands: dict[str, Any]  # the other arrays, by their parameters
    has_new_outputs: bool
    is_plain: bool  # one input that requires grad, one new output, and no stream, h_init or skip_nan
    device: int
    request: StreamLike | None
    stream: Stream | None
    rule: Literal["none", "argument", "library", "current"]
    def __init__(self, **arguments: object) -> None: ...
    def add_input(self, array: object, /) -> Operand:
        """One more array to order and keep alive, for a call that runs other work than its reduction."""

    def add_output(self, array: object, /) -> Operand: ...
    def stream_on(self, device: int, /) -> Stream | None:
        """Sets and gives the stream that the call takes if its arrays are on `device`."""

    def describe_outputs(self) -> tuple[tuple[tuple[int, ...], DType, int], ...]:
        """`streampol_reduce_get_outputs`: the shape, the type and the device of each."""

    def lasting_stream(self) -> Stream | None:
        """`stream`, for whatever outlives the call. It keeps the user's stream object alive."""

    def run(self, work: Work | None, /) -> None:
        """`launch`, so that autograd follows it."""

    def run_into_new(self) -> Any:
        """`run`, with outputs that the input's library allocates. Returns them."""

    def launch(self, work: Work | None, /) -> None:
        """Queues the reduction, or else `work`, in order with the arrays' streams, and keeps them alive."""

class Plan:
    _address: int
    @classmethod
    def _from_call(cls, call: Call, /) -> Self: ...
    @classmethod
    def _blank(cls) -> Self:
        """With no arrays, for a subclass that runs its calls by itself."""

    def __call__(self, stream: StreamLike | None = None) -> None:
        """Reads the arrays again. If one has changed its place or layout, it is an ordinary call."""

class Entry:
    """Reads the arguments into a `Call` and runs it, out of the sight of `torch.compile`.

    Arguments that do not fit the signature go to `self._stub`, so that Python words the error.
    """

    def __init__(
        self, allocates: bool, names: tuple[str, ...], positional: int, required: int, /
    ) -> None: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

def show_call(kind: type, function: Callable[..., Any], /) -> None:
    """Makes `function` the attribute `__call__` of `kind`. A call of an instance still goes where it did."""

def flatten_call(call: Call, /) -> bytes:
    """The attribute of XLA's handler "reduce". That takes the call's arrays in the order of their reading."""

def xla_handlers() -> dict[str, tuple[object, object]]:
    """The capsules of "reduce", "dot_rows" and "note_stream": for the host, and for a GPU."""

def noted_xla_stream() -> int:
    """The handle on which "note_stream" ran last."""

class UncompiledCall:
    __wrapped__: Callable[..., Any]
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls `self.__wrapped__`, out of the sight of `torch.compile`."""

def open_scope(options: int, /) -> tuple[int, int, int, bool]:
    """`streampol_scope_enter`: the status, the scope, its stream, and whether it is outermost."""

def close_scope(scope: int, /) -> int:
    """`streampol_scope_exit`."""

def scope_would_repeat(scope: int, device: int, probes: list[tuple[Callable[[int], object], Any]], /) -> bool:
    """Whether `scope` is innermost, and each probe has its answer."""

def current_address(device: int, /) -> tuple[int, int]:
    """`streampol_current_stream`: the status and the stream."""

def walk(value: object, rules: dict[type, Callable[[Any], Sequence[object]] | None], /) -> list[object]:
    """`value` and each object that it leads to, less numbers, strings and classes.

    `rules` has, for each type, a function that gives an object's parts, or None for the collector's.
    """

def mark_work(streams: list[int], /) -> int:
    """`streampol_handoff_create`."""

def wait_for_checks() -> None:
    """`streampol_errors_synchronize`, which keeps the GIL unless there is something to wait for."""
