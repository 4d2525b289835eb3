"""Makes the tasks of an asyncio loop known to streampol. asyncio is slow to import, so that is put off."""

import sys
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from .._core.errors import type_name
from .strands import running_loop
from .tasks import Stepped, as_task

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Result = TypeVar("Result")


class _TaskFactory:
    def __init__(self, inner: Callable[..., Any] | None) -> None:
        self._inner = inner

    def __call__(self, loop: "AbstractEventLoop", coroutine: Any, **options: Any) -> Any:
        import asyncio

        # asyncio refuses what is no coroutine, in its own words.
        if asyncio.iscoroutine(coroutine) and not isinstance(coroutine, Stepped):
            coroutine = as_task(coroutine)
        if self._inner is None:
            return asyncio.Task(coroutine, loop=loop, **options)
        return self._inner(loop, coroutine, **options)


def install(loop: "AbstractEventLoop | None" = None) -> None:
    """Makes every task that `loop`, or the running loop, creates from now on known to streampol.

    A known task has scopes and current streams of its own, so a scope in it may span an `await`. A task
    factory that the loop has already is still used. A second call does nothing.
    """
    if loop is None:
        loop = running_loop()
    if loop is None:
        raise RuntimeError("no event loop is running: give install() the loop, or start one with sp.run()")
    if not hasattr(loop, "set_task_factory"):
        raise TypeError(f"expected an asyncio event loop, not {type_name(loop)}")
    factory = loop.get_task_factory()
    if not isinstance(factory, _TaskFactory):
        loop.set_task_factory(_TaskFactory(factory))


def run(
    main: Coroutine[Any, Any, Result],
    *,
    debug: bool | None = None,
    loop_factory: "Callable[[], AbstractEventLoop] | None" = None,
) -> Result:
    """`asyncio.run`, with `main` and every other task known to streampol.

    `loop_factory`, such as `uvloop.new_event_loop`, needs Python 3.11.
    """
    import asyncio

    if not asyncio.iscoroutine(main):
        raise TypeError(f"run needs a coroutine, such as main(), not {type_name(main)}")
    if running_loop() is not None:
        raise RuntimeError("run cannot start a loop inside a running one: call sp.install(), then await")

    async def start() -> Result:
        install()
        result: Result = await as_task(main)
        return result

    if loop_factory is None:
        return asyncio.run(start(), debug=debug)
    if sys.version_info < (3, 11):
        raise TypeError("loop_factory needs Python 3.11: make the loop, and give it to sp.install()")
    with asyncio.Runner(debug=debug, loop_factory=loop_factory) as runner:
        return runner.run(start())
