"""Makes a call on its arguments as they are, and if that is refused, on their conversion."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .._inputs import REFUSALS, may_convert
from .._native import Call

if TYPE_CHECKING:
    from .conversion import Conversion

_Result = TypeVar("_Result")


def plain_or_converted(
    arguments: dict[str, Any], plain: Callable[[Call], _Result], converted: "Callable[[Conversion], _Result]"
) -> _Result:
    try:
        return plain(Call(**arguments))
    except REFUSALS as refusal:
        if not may_convert(refusal):
            raise
        from .conversion import Arguments, Conversion

        conversion = Conversion(Arguments(arguments))
        if not conversion.changes():
            raise
    return converted(conversion)
