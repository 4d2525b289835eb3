"""Exact sums across processes: under a real mpiexec, and with torch.distributed."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.build import REPOSITORY
from support.exact import hard_data, spelled, true_results

# The one that `make test` installs beside mpi4py. Another may belong to another MPI.
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent)
needs_mpi = pytest.mark.skipif(
    not MPIEXEC or not importlib.util.find_spec("mpi4py"), reason="needs mpiexec and mpi4py"
)
PREAMBLE = """
import pytest, streampol as sp, streampol.mpi
from mpi4py import MPI
from support.exact import hard_data, spelled
world = MPI.COMM_WORLD
def report(value):
    values = world.gather(value)
    if world.rank == 0:
        print(values)
"""


def run(*command):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def on_ranks(ranks, source):
    return run(MPIEXEC, "-n", str(ranks), sys.executable, "-m", "mpi4py", "-c", PREAMBLE + source)


@needs_mpi
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_every_rank_gets_the_true_sum(ranks):
    source = """
own = sp.Accumulator(3)
own.add(hard_data("f8", (1000, 3))[world.rank :: world.size], axis=0)
before = own.to_bytes()
total = streampol.mpi.allreduce(own, world)
assert own.to_bytes() == before
report(spelled(total.result()))
"""
    right = spelled(true_results(hard_data("f8", (1000, 3)), "sum", "f8", axis=0))
    assert on_ranks(ranks, source) == str([right] * ranks)


@needs_mpi
def test_one_ranks_mistake_raises_on_all():
    source = """
with pytest.raises(ValueError, match="rank 0.*rank 2"):
    streampol.mpi.allreduce(sp.Accumulator((2, 3) if world.rank < 2 else (3, 2)))
with pytest.raises((TypeError, RuntimeError)) as raised:
    streampol.mpi.allreduce(None if world.rank == 1 else sp.Accumulator())
report(raised.type.__name__)
"""
    assert on_ranks(3, source) == str(["RuntimeError", "TypeError", "RuntimeError"])


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize(("backend", "ranks"), [("gloo", 2), pytest.param("nccl", 1, marks=pytest.mark.gpu)])
def test_the_torch_example(backend, ranks):
    output = run(sys.executable, REPOSITORY / "examples" / "torch_allreduce.py", backend, str(ranks))
    assert output.count("equal to the sum on one host") == ranks
