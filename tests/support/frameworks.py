"""The same few calls in CuPy and in PyTorch, on a GPU."""

import cupy
import numpy as np
import torch

from support.producers import StreamHandle

COUNT = 2**16


class Cupy:
    full = staticmethod(lambda value: cupy.full(COUNT, value, "f4"))
    add = staticmethod(lambda x, value: x.__iadd__(np.float32(value)))
    address = staticmethod(lambda x: x.data.ptr)
    stream = staticmethod(lambda: StreamHandle(cupy.cuda.get_current_stream().ptr))
    side_stream = staticmethod(lambda: cupy.cuda.Stream(non_blocking=True))


class Torch:
    full = staticmethod(lambda value: torch.full((COUNT,), value, dtype=torch.float32, device="cuda"))
    add = staticmethod(lambda x, value: x.add_(value))
    address = staticmethod(lambda x: x.data_ptr())
    stream = staticmethod(lambda: StreamHandle(torch.cuda.current_stream().cuda_stream))
    side_stream = staticmethod(lambda: torch.cuda.stream(torch.cuda.Stream()))
