"""Wraps each kind of function so that a scope is open exactly while its body runs."""

import copy
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any

from .._core.errors import type_name
from .._core.streams import Stream
from .strands import running, running_loop
from .tasks import Stepped, Task

Scope = AbstractContextManager[Stream]
# Makes a scope on a stream. The flag says whether it may be ordered with its caller.
Pin = Callable[[Stream, bool], Scope]
Function = Callable[..., Any]


def decorate(function: Any, scope: Scope, pin: Pin) -> Any:
    """`function`, in `scope`. The result is the same kind of function."""
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, scope, pin))
    if isinstance(function, type) or not callable(function):
        found = "a class; decorate its methods" if isinstance(function, type) else type_name(function)
        raise TypeError(f"a scope decorates a function, not {found}")

    bodies = function, type(function).__call__
    if any(map(inspect.isasyncgenfunction, bodies)):
        wrapper = _wrap_async_generator(function, scope, pin)
    elif any(map(inspect.iscoroutinefunction, bodies)):
        wrapper = _wrap_coroutine(function, scope, pin)
    elif any(map(inspect.isgeneratorfunction, bodies)):
        wrapper = _wrap_generator(function, scope, pin)
    else:
        wrapper = _wrap_function(function, scope)
    return functools.wraps(function)(wrapper)


def _wrap_function(function: Function, scope: Scope) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with scope:
            return function(*args, **kwargs)

    return wrapper


def _wrap_coroutine(function: Function, scope: Scope, pin: Pin) -> Function:
    async def body(args: Any, kwargs: Any) -> Any:
        # A copy, because the collector may end an abandoned task's block inside another block of `scope`.
        with copy.copy(scope):
            return await function(*args, **kwargs)

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        strand = running.strand
        if strand.task is not None and strand.loop is running_loop():
            return await body(args, kwargs)
        # In a task that streampol does not know, it stays on the stream that its caller would get.
        steps = _GeneratorSteps(scope, pin)
        return await Stepped(function(*args, **kwargs), steps.step, steps.end)

    return wrapper


class _GeneratorSteps:
    """Runs a generator's steps on the stream that its first step got, each in order with its caller.

    The generator is a task, so the scopes that it has open at a `yield` do not reach the caller.
    """

    def __init__(self, scope: Scope, pin: Pin) -> None:
        self._scope = scope
        self._pin = pin
        self._task: Task | None = None

    def step(self, function: Function, *arguments: object) -> Any:
        with self._scope as stream:
            if self._task is None:
                self._task = Task(inherits=True)
                self._scope = self._pin(stream, True)
                self._task.step(self._pin(stream, False).__enter__)
            return self._task.step(function, *arguments)

    def end(self) -> None:
        if self._task is not None:
            self._task.end()


def _wrap_generator(function: Function, scope: Scope, pin: Pin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        steps = _GeneratorSteps(scope, pin)
        return (yield from Stepped(function(*args, **kwargs), steps.step, steps.end))

    return wrapper


def _first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    """Keeps the loop from learning of `generator`: it would close it outside its scope."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _wrap_async_generator(function: Function, scope: Scope, pin: Pin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator, steps = function(*args, **kwargs), _GeneratorSteps(scope, pin)
        pending = _first_step(generator)
        try:
            while True:
                try:
                    item: Any = await Stepped(pending, steps.step, None)
                except StopAsyncIteration:
                    return
                try:
                    pending = generator.asend((yield item))
                except GeneratorExit:
                    await Stepped(generator.aclose(), steps.step, None)
                    raise
                except BaseException as error:
                    pending = generator.athrow(error)
        finally:
            steps.end()

    return wrapper
