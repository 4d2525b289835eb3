"""Lends the C code of `_native` the tables that it reads, and the functions for what Python objects need."""

import numbers

from .. import _native
from .._core import devices, dtypes
from .._core.cache import Cache
from .._core.completion import hold
from .._core.errors import check, type_name
from .._core.streams import Stream, borrow_stream, wrappers
from .._libraries.by_type import adapters
from .._libraries.units import refuse_units
from .._scopes.current import current, wait_for_calling_task
from .._scopes.strands import tasks_seen
from .custom import CustomOp
from .groups import Groups, Part
from .ops import op_codes


def _follow_gradient(call: _native.Call, work: "_native.Work | None") -> None:
    from . import autograd  # It imports PyTorch.

    _native.connect(follow_gradient=autograd.run)
    autograd.run(call, work)


_native.connect(
    check=check,
    type_name=type_name,
    refuse_units=refuse_units,
    dtypes=Cache(lambda packed: dtypes.from_fields(packed & 0xFF, packed >> 8 & 0xFF, packed >> 16)),
    parse_dtype=dtypes.parse_dtype,
    adapters=adapters,
    from_dlpack=devices.from_dlpack,
    readers=Cache(lambda kind: Part.read if kind is Part else adapters[kind].read),
    op_codes=op_codes,
    custom_op_type=CustomOp,
    groups_type=Groups,
    real_type=numbers.Real,
    stream_type=Stream,
    borrow_stream=borrow_stream,
    wrappers=wrappers,
    current=current,
    tasks_seen=tasks_seen,
    wait_for_calling_task=wait_for_calling_task,
    hold=hold,
    follow_gradient=_follow_gradient,
)
