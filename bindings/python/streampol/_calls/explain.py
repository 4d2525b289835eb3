"""Says in words what a call has decided: its stream, its waits and its plan."""

from .._core import devices
from .._core.devices import HOST
from .._core.errors import text_from
from .._core.protocols import LEGACY, NO_STREAM, PER_THREAD
from .._core.streams import Stream, StreamLike
from .._ffi import lib
from .._native import Call, Operand
from .._scopes.current import calling_task, current
from .._scopes.strands import running
from .plan import Plan

# Far apart, and above all memory: for outputs that are planned but never written.
_UNUSED_ADDRESSES = range(2**60, 2**62, 2**55)


def explain_stream(request: StreamLike | None) -> str:
    """For a call with no arrays."""
    call = Call(stream=request)
    device = request._device if isinstance(request, Stream) else devices.default_device()
    call.stream_on(device)
    return _explain_rule(call, device)


def explain_call(call: Call) -> str:
    """`call` has all its arrays but the outputs."""
    layouts = call.describe_outputs()
    for address, (shape, dtype, device) in zip(_UNUSED_ADDRESSES, layouts, strict=False):
        call.add_output(Operand(address, shape, None, dtype, device))
    plan = Plan._from_call(call)._describe()
    return "\n".join([_explain_rule(call, call.device), *_explain_order(call), f"plan: {plan}"])


def _name(stream: Stream) -> str:
    return f"stream {stream.id} on {stream.device}"


def _name_handle(handle: int) -> str:
    special = {LEGACY: "the legacy default stream", PER_THREAD: "the per-thread default stream"}
    return special.get(handle, f"handle {handle:#x}")


def _explain_rule(call: Call, device: int) -> str:
    stream = call.stream or current(device)
    if call.rule == "argument":
        return f"{_name(stream)}: the stream= argument names it"
    if call.rule == "library":
        return f"{_name(stream)}: it is the current stream of the array's library"
    if calling_task(running.strand, device) is not None:
        return f"{_name(stream)}: this thread works for a task, whose scope or policy gives it"
    return text_from(lib.streampol_explain_stream, devices.to_native(device))


def _explain_order(call: Call) -> list[str]:
    if call.stream is None:
        return ["the call waits for that stream's earlier work, runs at once, and is finished on return"]
    if call.device == HOST:
        return ["the call is queued, and its arrays are held until it has run"]
    source, lines = call.inputs[0], [f"that is {_name_handle(call.stream._handle)}"]
    if source.stream not in (NO_STREAM, call.stream._handle):
        theirs = _name_handle(source.stream)
        if not source.is_current:
            lines.append(f"the array names {theirs}, which is ordered with the call both ways")
        else:
            lines.append(f"the array's library is on {theirs}, and stream= adds no wait for that")
    if source.is_current:
        lines.append("a scope that is open in another thread or task must pass the array with handoff()")
    return lines
