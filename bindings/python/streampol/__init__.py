"""One answer to "which stream does this run on?", and fast reductions on that stream."""

import typing as _typing

from . import _library  # noqa: F401
from ._calls import hooks as _hooks  # noqa: F401
from ._calls.accumulator import Accumulator
from ._calls.custom import CustomOp
from ._calls.groups import Groups
from ._calls.ops import Op
from ._calls.plan import Plan
from ._calls.reduce import dot, explain, prepare, quantile, reduce, reduce_into, softmax
from ._core.config import Policy, config, get_policy, library_version, load_config, set_policy
from ._core.errors import CompileError, ConfigError, CudaError, DeferredError
from ._core.events import Event
from ._core.log import disable_logging, enable_logging
from ._core.streams import Stream, as_stream
from ._libraries.framework import Framework
from ._libraries.imported import register_framework
from ._scopes.current import current_stream
from ._scopes.handoff import Handoff, handoff
from ._scopes.loops import install, run
from ._scopes.scope import ptds, scope

if _typing.TYPE_CHECKING:
    from ._scopes.executor import Executor
else:

    def __getattr__(name):
        # concurrent.futures is slow to import, and cannot be imported while the interpreter exits.
        if name != "Executor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._scopes.executor import Executor

        return Executor

    def __dir__():
        return [*globals(), "Executor"]


__version__ = library_version()
del library_version

__all__ = [
    "Accumulator",
    "CompileError",
    "ConfigError",
    "CudaError",
    "CustomOp",
    "DeferredError",
    "Event",
    "Executor",
    "Framework",
    "Groups",
    "Handoff",
    "Op",
    "Plan",
    "Policy",
    "Stream",
    "as_stream",
    "config",
    "current_stream",
    "disable_logging",
    "dot",
    "enable_logging",
    "explain",
    "get_policy",
    "handoff",
    "install",
    "load_config",
    "prepare",
    "ptds",
    "quantile",
    "reduce",
    "reduce_into",
    "register_framework",
    "run",
    "scope",
    "set_policy",
    "softmax",
]

# A pickle names the module of a function or class, and only this one is there to stay.
for _name in set(__all__) - {"Executor"}:
    globals()[_name].__module__ = __name__
