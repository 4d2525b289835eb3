"""Exact sums across MPI ranks. It needs mpi4py: `pip install streampol[mpi]`."""

from typing import Any

try:
    from mpi4py import MPI
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"streampol.mpi needs mpi4py ({error}): pip install 'streampol[mpi]'"
    ) from error

import numpy as np

from ._calls.accumulator import Accumulator
from ._core.errors import type_name
from ._ffi import lib

__all__ = ["allreduce"]

_MOST_WORDS = 2**27  # in one message; MPI counts them in an int


def allreduce(accumulator: Accumulator, comm: Any = None) -> Accumulator:
    """A new accumulator that holds what all the ranks' do, with the same bits for any number of ranks.

    Every rank of `comm`, by default `MPI.COMM_WORLD`, must call it. If their shapes differ, or one cannot
    read its accumulator, all of them raise. The states travel through the host, so any MPI serves.
    """
    comm = MPI.COMM_WORLD if comm is None else comm
    try:
        state, failure = _state_of(accumulator), None
    except Exception as error:  # The other ranks must hear of it, or they would wait for ever.
        state, failure = None, error
    shapes = comm.allgather(None if state is None else state.shape[:-1])
    if failure is not None:
        raise failure
    if None in shapes:
        raise RuntimeError(f"rank {shapes.index(None)} could not read its accumulator")
    if state is None or len(set(shapes)) > 1:
        rank = next(rank for rank, shape in enumerate(shapes) if shape != shapes[0])
        raise ValueError(
            f"the accumulator has the shape {shapes[0]} on rank 0, but {shapes[rank]} on rank {rank}"
        )

    words = state.reshape(-1)
    for first in range(0, len(words), _MOST_WORDS):
        comm.Allreduce(MPI.IN_PLACE, [words[first : first + _MOST_WORDS], MPI.INT64_T], MPI.SUM)
    total = Accumulator(accumulator.shape, accumulator.device)
    total.merge(Accumulator.from_state(state))
    return total


def _state_of(accumulator: object) -> Any:
    if not isinstance(accumulator, Accumulator):
        raise TypeError(f"allreduce takes an Accumulator, not {type_name(accumulator)}")
    return accumulator.state(out=np.empty((*accumulator.shape, lib.STREAMPOL_STATE_WORDS), "int64"))
