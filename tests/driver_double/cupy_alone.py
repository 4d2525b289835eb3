"""CuPy on two GPUs, with no PyTorch to select a scope's GPU again as it ends. test_python.py runs this."""

import sys

import streampol as sp

from support import stand_ins
from support.stand_ins import double, get_device

cupy = sys.modules["cupy"] = stand_ins.make_cupy()


def handles():
    return [cupy.cuda.get_current_stream(gpu).ptr for gpu in (0, 1)]


def test_a_scope_restores_its_own_gpus_stream_after_its_body_has_changed_the_gpu():
    with sp.scope() as outer:
        with sp.scope(sp.Stream()):
            double.set_device(1)
        assert (handles(), get_device()) == ([outer.handle, 0], 1)
    assert (handles(), get_device()) == ([0, 0], 1)
