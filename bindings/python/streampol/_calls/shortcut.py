"""Puts the C code of `_direct` in front of `reduce_into`."""

from collections.abc import Callable
from typing import TypeVar, cast

from .. import _direct
from .._core.streams import Stream, wrappers
from .._core.uncompiled import uncompiled
from .._scopes.strands import running, tasks_seen, working_for
from .choice import parse_request, stream_on
from .ops import op_codes

Function = TypeVar("Function", bound=Callable[..., None])

_direct.connect_streams(
    lambda stream, gpu: stream_on(gpu, parse_request(stream)),
    (Stream, wrappers),
    (tasks_seen, working_for.get, running),
)


def with_shortcut(general: Function) -> Function:
    """A built-in function like `general`, with its signature and docstring. A Python frame costs too much."""
    code, defaults = general.__code__, general.__defaults__ or ()
    names = list(code.co_varnames[: code.co_argcount])
    for place, default in enumerate(defaults, start=len(names) - len(defaults)):
        names[place] += f"={default!r}"
    names += ["*", *(f"{name}={default!r}" for name, default in (general.__kwdefaults__ or {}).items())]
    doc = f"{general.__name__}({', '.join(names)})\n--\n\n{general.__doc__ or ''}"
    return cast(Function, _direct.make_reduce_into(uncompiled(general), doc, op_codes))
