"""Keeps one task's current streams apart from those of the others on its thread."""

from typing import Any

from .._core.devices import HOST, default_device
from .._libraries.framework import Framework
from .._libraries.imported import loaded


def _select(gpu: int) -> None:
    for framework in loaded():
        framework.set_device(gpu)


class Layer:
    """The frameworks' current GPU, and their streams on `gpu`, laid over the thread's while resumed.

    With no `gpu` it takes the current one once a framework is there, and touches no GPU until then.
    """

    __slots__ = ("_covered", "_covered_gpu", "_current_gpu", "_gpu", "_states")

    def __init__(self, gpu: int | None = None) -> None:
        self._gpu = self._current_gpu = gpu
        self._states: dict[Framework, Any] = {}
        self._covered_gpu: int | None = None
        self._covered: dict[Framework, Any] = {}

    def claim(self, gpu: int) -> bool:
        """Whether this is a layer for `gpu`. One that has none yet becomes so."""
        if self._gpu is None:
            self._gpu = gpu
        return self._gpu == gpu

    def start_beside(self, others: list["Layer"]) -> None:
        """Starts from what the resumed layers `others` cover, rather than from them."""
        for other in others:
            if other._covered and other._gpu is not None and self.claim(other._gpu):
                self._states = {
                    each: each._streampol_initial_state(stream) for each, stream in other._covered.items()
                }
                return

    def resume(self) -> None:
        frameworks = loaded()
        if not frameworks or (covered_gpu := default_device()) == HOST:
            return
        self._covered_gpu = covered_gpu
        gpu = self._gpu
        if gpu is None:
            gpu = self._gpu = self._current_gpu = covered_gpu
        if gpu != covered_gpu:
            _select(gpu)
        for framework in frameworks:
            previous = framework.get_stream(gpu)
            state = self._states.get(framework)
            framework._streampol_resume(
                gpu, previous, framework._streampol_initial_state(previous) if state is None else state
            )
            self._covered[framework] = previous
        if self._current_gpu is not None and self._current_gpu != gpu:
            _select(self._current_gpu)

    def suspend(self) -> None:
        frameworks = loaded()
        if not frameworks or (current_gpu := default_device()) == HOST:
            return
        self._current_gpu = current_gpu
        gpu = self._gpu
        if gpu is None:
            gpu = self._gpu = current_gpu
        if gpu != current_gpu:
            _select(gpu)
        for framework in frameworks:
            self._states[framework] = framework._streampol_suspend(gpu, self._covered.pop(framework, None))
        if self._covered_gpu is not None and self._covered_gpu != gpu:
            _select(self._covered_gpu)
