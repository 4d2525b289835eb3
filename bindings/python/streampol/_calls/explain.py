"""Says in words which stream a call would run on, and how it would be planned."""

from functools import partial
from typing import SupportsIndex

from .._core import devices
from .._core.devices import HOST
from .._core.errors import text_from
from .._core.operands import LEGACY, NO_STREAM, PER_THREAD, Operand
from .._core.streams import Stream, StreamLike
from .._ffi import lib
from .._libraries.by_type import adapters
from .._scopes.current import calling_task, current
from .._scopes.strands import running
from . import results
from .call import Call, inputs_of
from .choice import StreamArgument, choose, parse_request, stream_on
from .ops import Ops
from .options import Axes, recipe_for
from .plan import describe_call


def explain(
    x: object = None,
    stream: StreamLike | None = None,
    *,
    op: Ops = "sum",
    dtype: object = None,
    keepdims: bool = False,
    num_keys: SupportsIndex | None = None,
    num_items: SupportsIndex | None = None,
    h_init: object = None,
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    exact: bool = False,
    skip_nan: bool = False,
    ddof: float = 0,
) -> str:
    """What `reduce` would do with these arguments: its stream and why, its waits, and the planner's choice.

    With no `x`, which stream `current_stream()` gives. The words are for people, and may change.
    """
    request = None if stream is None else parse_request(stream)
    if x is not None:
        recipe = recipe_for(x, op, num_items, h_init, axis, offsets, keys, exact, skip_nan, ddof)
        inputs = inputs_of(x)
        source = adapters[type(inputs[0])].read(inputs[0], partial(stream_on, request=request), False)
        lines = _explain_call(source, request)
        if stream is None and source.layout.device == HOST:
            stream = current(HOST)  # A host call with no stream may wait as it starts.
        call = Call(inputs[0], stream, inputs[-1])
        outputs = results.read_inputs(recipe, call, inputs, offsets, keys, num_keys, dtype, keepdims)
        return "\n".join([*lines, f"plan: {describe_call(recipe, call, outputs)}"])
    if isinstance(request, Stream):
        return _explain_request(request)
    device = devices.default_device()
    return _explain_current(device) if request is None else _explain_request(stream_on(device, request))


def _name(stream: Stream) -> str:
    return f"stream {stream.id} on {stream.device}"


def _name_handle(handle: int) -> str:
    special = {LEGACY: "the legacy default stream", PER_THREAD: "the per-thread default stream"}
    return special.get(handle, f"handle {handle:#x}")


def _explain_request(stream: Stream) -> str:
    return f"{_name(stream)}: the stream= argument names it"


def _explain_current(device: int) -> str:
    stream = current(device)
    if calling_task(running.strand, device) is not None:
        return f"{_name(stream)}: this thread works for a task, whose scope or policy gives it"
    return text_from(lib.streampol_explain_stream, devices.to_native(device))


def _explain_call(source: Operand, request: StreamArgument) -> list[str]:
    device = source.layout.device
    if device == HOST and request is None:
        return [
            _explain_current(device),
            "the call waits for that stream's earlier work, runs at once, and is finished on return",
        ]
    chosen = choose(request, source)
    assert chosen is not None
    if request is not None:
        lines = [_explain_request(chosen)]
    elif source.is_current:
        lines = [f"{_name(chosen)}: it is the current stream of the array's library"]
    else:
        lines = [_explain_current(device)]

    if device == HOST:
        return [*lines, "the call is queued, and its arrays are held until it has run"]
    lines.append(f"that is {_name_handle(chosen._handle)}")
    if source.stream not in (NO_STREAM, chosen._handle):
        theirs = _name_handle(source.stream)
        if not source.is_current:
            lines.append(f"the array names {theirs}, which is ordered with the call both ways")
        else:
            lines.append(f"the array's library is on {theirs}, and stream= adds no wait for that")
    if source.is_current:
        lines.append("a scope that is open in another thread or task must pass the array with handoff()")
    return lines
