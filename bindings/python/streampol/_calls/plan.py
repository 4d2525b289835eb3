"""Reductions that are checked and planned once."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _direct
from .._core.errors import check, text_from
from .._core.handles import owning
from .._core.operands import Layout, Operand
from .._core.streams import StreamLike
from .._core.uncompiled import uncompiled
from .._ffi import ffi, lib
from .call import Call, read_call
from .options import Recipe

# Far apart, and above all memory: for outputs that are planned but never written.
_UNUSED_ADDRESSES = range(2**60, 2**62, 2**55)


class _Planned(NamedTuple):
    """A `streampol_plan`, and the places of the arrays for which it holds. `_direct` reads the first five."""

    address: int
    snapshot: bytes
    arrays: tuple[object, ...]
    first_output: int
    stream: StreamLike | None
    native: Any
    places: list[tuple[int, Layout]]


class Plan(_direct.CallablePlan):
    """A reduction from `prepare`. It keeps its arrays alive, and any thread may run it.

    `plan(stream=None)` reduces what the arrays now hold. One that was resized in place is planned again.
    """

    __slots__ = ("__weakref__", "_planned", "_recipe")

    _planned: _Planned
    _recipe: Recipe

    def __init__(self) -> None:
        raise TypeError("a Plan comes from prepare()")

    @classmethod
    def _make(cls, recipe: Recipe, arrays: tuple[object, ...], stream: StreamLike | None) -> "Plan":
        plan = cls.__new__(cls)
        plan._recipe = recipe
        plan._planned = plan._plan(read_call(recipe, arrays, stream), arrays, stream)
        return plan

    def __repr__(self) -> str:
        return f"<streampol.Plan: {_describe(self._planned.native)}>"

    @uncompiled
    def _run(self, stream: StreamLike | None) -> None:
        planned = self._planned  # This reference keeps the plan alive while another thread replaces it.
        call = read_call(self._recipe, planned.arrays, planned.stream if stream is None else stream)
        if planned.places != _places(call):
            planned = self._planned = self._plan(call, planned.arrays, planned.stream)
        call.launch(lib.streampol_plan_run, planned.native)

    def _plan(self, call: Call, arrays: tuple[object, ...], stream: StreamLike | None) -> _Planned:
        native = _create(self._recipe, call)
        address, first_output = int(ffi.cast("uintptr_t", native)), len(arrays) - len(self._recipe.codes)
        # With no snapshot, `_direct` leaves each run to `_run`. It knows nothing of h_init's gradient.
        snapshot = _direct.snapshot(arrays) if self._recipe.h_init_with_grad is None else b""
        return _Planned(address, snapshot, arrays, first_output, stream, native, _places(call))


def describe_call(recipe: Recipe, call: Call, outputs: Iterable[Layout]) -> str:
    """The planner's choice in words. `call` has all its arrays but the outputs, which need no memory."""
    call.operands += (
        Operand(address, layout, None) for address, layout in zip(_UNUSED_ADDRESSES, outputs, strict=False)
    )
    return _describe(_create(recipe, call))


def _places(call: Call) -> list[tuple[int, Layout]]:
    return [(operand.address, operand.layout) for operand in call.operands]


def _create(recipe: Recipe, call: Call) -> Any:
    plan = ffi.new("streampol_plan **")
    check(lib.sp_recipe_plan(recipe.native, call.arrays(), len(call.operands), plan))
    return owning(plan[0], lib.streampol_plan_destroy)


def _describe(plan: Any) -> str:
    return text_from(lib.streampol_plan_describe, plan)
