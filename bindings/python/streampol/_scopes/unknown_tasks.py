"""Scopes in asyncio tasks that streampol does not know.

Such a task uses its thread's strand, which is right for as long as it does not wait. Nothing
tells us when it does, so its scopes are ended at the first sign: another task calls streampol, or the loop
runs a callback. The task gets an error when it leaves one of them.
"""

import sys
import weakref
from typing import Any, NamedTuple

from .strands import Strand, tasks_seen

SPANNED_AN_AWAIT = (
    "a scope stayed open across an await in a task that streampol does not know, so it was ended there. "
    "Start the program with sp.run(), call sp.install() before the task is created, "
    "or decorate the coroutine function with the scope"
)


class _UnknownTask(NamedTuple):
    task: Any
    depth: int  # How many of the strand's scopes are not the task's.
    alarm: Any


# For each task, the objects whose scopes were ended for it.
_ended_early: weakref.WeakKeyDictionary[Any, list[object]] = weakref.WeakKeyDictionary()


def current_task() -> Any:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, RuntimeError):
        return None


def watch(strand: Strand, loop: Any) -> None:
    """Call as a scope is about to open under a loop that does not run `strand`."""
    task = current_task()
    if task is not None:
        tasks_seen[:] = [True]
        strand.unknown_task = _UnknownTask(
            task, len(strand.entries), loop.call_soon(end_scopes_if_waiting, strand)
        )


def forget_if_done(strand: Strand) -> None:
    """Call when a scope has ended, or has failed to open."""
    unknown = strand.unknown_task
    if unknown is not None and len(strand.entries) <= unknown.depth:
        unknown.alarm.cancel()
        strand.unknown_task = None


def end_scopes_if_waiting(strand: Strand) -> None:
    """Ends the unknown task's scopes unless it is the one that runs."""
    unknown = strand.unknown_task
    if unknown is None or unknown.task is current_task():
        return
    strand.unknown_task = None
    unknown.alarm.cancel()
    _ended_early.setdefault(unknown.task, []).extend(entry[0] for entry in strand.entries[unknown.depth :])
    strand.close_down_to(unknown.depth)
    # The task may never leave the scope.
    unknown.task.get_loop().call_exception_handler({"message": SPANNED_AN_AWAIT, "task": unknown.task})


def was_ended_early(scope: object) -> bool:
    """Whether a block of `scope` in the running task was ended early. Each is told of once."""
    task = current_task()
    scopes = _ended_early.get(task, []) if task is not None else []
    if scope not in scopes:
        return False
    scopes.remove(scope)
    return True
