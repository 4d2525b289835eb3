"""Reductions that are checked and planned once."""

from .. import _native
from .._core.errors import text_from
from .._ffi import ffi, lib


class Plan(_native.Plan):
    """A reduction from `prepare`. It keeps its arrays alive, and any thread may run it.

    `plan(stream=None)` reduces what the arrays now hold, and plans anew if one was resized or moved in place.
    """

    __slots__ = ("__weakref__",)

    def __new__(cls) -> "Plan":
        raise TypeError("a Plan comes from prepare()")

    def __init__(self) -> None:
        """Only `prepare` makes one."""

    def __copy__(self) -> "Plan":
        return self

    def __repr__(self) -> str:
        return f"<streampol.Plan: {self._describe()}>"

    def _describe(self) -> str:
        return text_from(lib.streampol_plan_describe, ffi.cast("streampol_plan *", self._address))
