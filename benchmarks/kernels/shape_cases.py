"""The cases of gpu_shapes.py: for each, its data, its peers' ways to do it, and the right answer."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from benchmarks import report
from benchmarks.kernels.gpu_timing import DEVICE

Call = Callable[[], object]

WIDTHS = (2, 3, 8, 32, 100, 128, 1000, 1024, 65536, 2**24)
GRADIENTS = 300
GRADIENT_SHARE = 152e6 / 2**29  # 152 MB, where the other cases have 512 MiB
HALF_WIDTHS = (8, 100, 1024, 65536, 2**24)


@dataclass
class Work:
    """`sp.reduce(x, op, **options)`. `right` gives its results in float64, and each peer queues the same."""

    x: Any
    op: str | tuple[str, ...]
    options: dict[str, Any]
    right: Callable[[], Sequence[torch.Tensor]]
    peers: dict[str, Callable[[], Call]] = field(default_factory=dict)  # each sets up, and returns the call


class Case(NamedTuple):
    name: str
    group: str  # cases of one group share their targets
    make: Callable[[torch.Tensor], Work]  # from float32 noise


def cupy_sum(x: torch.Tensor, axis: int | tuple[int, ...]) -> Call:
    import cupy  # slow to load, and few cases need it

    array = cupy.from_dlpack(x)
    return partial(array.sum, axis)


def sum_along(x: torch.Tensor, axis: int | tuple[int, ...]) -> Work:
    peers = {"PyTorch": lambda: partial(torch.sum, x, axis), "CuPy": partial(cupy_sum, x, axis)}
    return Work(x, "sum", {"axis": axis}, lambda: [x.sum(axis, dtype=torch.float64)], peers)


def shaped(noise: torch.Tensor, *trailing: int) -> torch.Tensor:
    rows = len(noise) // math.prod(trailing)
    return noise[: rows * math.prod(trailing)].view(rows, *trailing)


def matrix_sum(width: int, order: str, axis: int, noise: torch.Tensor) -> Work:
    x = shaped(noise, min(width, len(noise)))
    return sum_along(x if order == "C" else x.view(x.shape[::-1]).T, axis)


def half_sum(dtype: torch.dtype, width: int, axis: int, noise: torch.Tensor) -> Work:
    x = shaped(noise.to(dtype).repeat(2), min(width, len(noise)))
    return Work(
        x,
        "sum",
        {"axis": axis},
        lambda: [x.sum(axis, dtype=torch.float64)],
        {"PyTorch": lambda: partial(torch.sum, x, axis)},
    )


def best_and_place(width: int | None, noise: torch.Tensor) -> Work:
    x, axis = (shaped(noise, width), 1) if width else (noise, 0)
    peers = {"PyTorch": lambda: partial(torch.max, x, axis)}
    return Work(x, ("max", "argmax"), {"axis": axis}, lambda: x.double().max(axis), peers)


def block_sum(trailing: tuple[int, ...], axis: int | tuple[int, ...], noise: torch.Tensor) -> Work:
    return sum_along(shaped(noise, *trailing), axis)


def statistics(x: torch.Tensor, ops: tuple[str, ...], axis: int | None) -> Work:
    def in_torch(x: torch.Tensor) -> list[torch.Tensor]:
        extremes = torch.aminmax(x, dim=axis) if "min" in ops else ()
        return [*extremes, *reversed(torch.var_mean(x, axis, correction=0))]

    return Work(
        x, ops, {"axis": axis}, lambda: in_torch(x.double()), {"PyTorch": lambda: partial(in_torch, x)}
    )


def whole_statistics(noise: torch.Tensor) -> Work:
    return statistics(noise, ("min", "max", "mean", "var"), None)


def column_statistics(noise: torch.Tensor) -> Work:
    rows = len(noise) * 100_000 // 2**27
    return statistics(shaped(noise, 1000)[:rows], ("mean", "var"), 0)


@functools.cache
def cub_function() -> Any:
    function = ctypes.CDLL(str(report.BUILD / "benchmarks" / "kernels" / "cub_segments.so")).cub_segmented_sum
    function.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_int64, *[ctypes.c_void_p] * 2]
    return function


def cub_segmented_sum(x: torch.Tensor, offsets: torch.Tensor) -> Call:
    sums, size = x.new_empty(len(offsets) - 1), ctypes.c_size_t()
    stream = torch.cuda.current_stream().cuda_stream

    def call(storage: torch.Tensor | None) -> torch.Tensor:
        address = None if storage is None else storage.data_ptr()
        arrays = (x.data_ptr(), sums.data_ptr(), len(sums), offsets.data_ptr())
        if error := cub_function()(address, ctypes.byref(size), *arrays, stream):
            raise RuntimeError(f"CUB failed with CUDA error {error}")
        return sums

    call(None)
    return partial(call, x.new_empty(max(size.value, 1), dtype=torch.uint8))


def hinted_segmented_sum(x: torch.Tensor, offsets: torch.Tensor) -> Call:
    """CUB as `cuda.compute` calls it when it is told the longest segment."""
    from cuda import compute  # slow to load, and few cases need it

    class Current:
        def __cuda_stream__(self) -> tuple[int, int]:
            return 0, torch.cuda.current_stream().cuda_stream

    return partial(
        compute.segmented_reduce,
        d_in=x,
        d_out=x.new_empty(len(offsets) - 1),
        num_segments=len(offsets) - 1,
        start_offsets_in=offsets[:-1],
        end_offsets_in=offsets[1:],
        op=compute.OpKind.PLUS,
        h_init=np.zeros(1, "f4"),
        max_segment_size=int(offsets.diff().max()),
        stream=Current(),
    )


def segment_offsets(length: int | None, items: int) -> torch.Tensor:
    """Segments of one length, or for None by Zipf's law: one in k has k items or more."""
    if length is not None:
        return torch.arange(0, items + 1, length, dtype=torch.int32, device=DEVICE)
    lengths = (1 / torch.rand(items // 8, dtype=torch.float64, device=DEVICE)).clamp(max=items // 16).long()
    ends = lengths.cumsum(0)
    return torch.cat([ends.new_tensor([0]), ends[ends < items], ends.new_tensor([items])]).int()


def segment_sum(length: int | None, x: torch.Tensor) -> Work:
    offsets = segment_offsets(length, len(x))

    def right() -> list[torch.Tensor]:
        running = torch.nn.functional.pad(x.cumsum(0, dtype=torch.float64), (1, 0))
        return [running[offsets].diff()]

    peers = {
        "PyTorch": lambda: partial(torch.segment_reduce, x, "sum", offsets=offsets, unsafe=True),
        "CUB": partial(cub_segmented_sum, x, offsets),
        "hinted CUB": partial(hinted_segmented_sum, x, offsets),
    }
    return Work(x, "sum", {"offsets": offsets}, right, peers)


def random_keys(num_keys: int, skew: str, rows: int) -> torch.Tensor:
    if skew == "uniform":
        return torch.randint(num_keys, (rows,), dtype=torch.int32, device=DEVICE)
    # Key k has a share of about 1 / k.
    return (
        torch.rand(rows, device=DEVICE).mul_(math.log(num_keys + 1)).expm1_().int().clamp_(max=num_keys - 1)
    )


def index_add(x: torch.Tensor, keys: torch.Tensor, num_keys: int, deterministic: bool) -> torch.Tensor:
    torch.use_deterministic_algorithms(deterministic)
    try:
        return x.new_zeros(num_keys, *x.shape[1:]).index_add_(0, keys, x)
    finally:
        torch.use_deterministic_algorithms(False)


def sum_by_keys(num_keys: int, skew: str, trailing: tuple[int, ...], noise: torch.Tensor) -> Work:
    x = shaped(noise, *trailing)
    keys = random_keys(num_keys, skew, len(x))
    peers = {"PyTorch": lambda: partial(index_add, x, keys, num_keys, False)}
    if num_keys >= 10**6:  # With few keys it takes many seconds.
        peers["deterministic"] = lambda: partial(index_add, x, keys, num_keys, True)
    options = {"keys": keys, "num_keys": num_keys}
    return Work(x, "sum", options, lambda: [index_add(x.double(), keys, num_keys, False)], peers)


def greatest(x: torch.Tensor, keys: torch.Tensor, num_keys: int) -> torch.Tensor:
    return x.new_full((num_keys,), -math.inf).index_reduce_(0, keys, x, "amax")


def other_op_by_keys(op: str, num_keys: int, x: torch.Tensor) -> Work:
    keys = random_keys(num_keys, "uniform", len(x))

    def right() -> list[torch.Tensor]:
        if op == "var":
            counts, sums, squares = (
                index_add(x.double() ** power, keys, num_keys, False) for power in range(3)
            )
            return [squares / counts - (sums / counts) ** 2]
        best = greatest(x, keys, num_keys)
        if op == "max":
            return [best]
        rows = (x == best[keys]).nonzero()[:, 0]
        return [-greatest(-rows.double(), keys[rows], num_keys)]

    peers = {"PyTorch": lambda: partial(greatest, x, keys, num_keys)} if op == "max" else {}
    return Work(x, op, {"keys": keys, "num_keys": num_keys}, right, peers)


def sum_by_growing_keys(noise: torch.Tensor) -> Work:
    return sum_by_keys(len(noise) // 128, "uniform", (), noise[: len(noise) * 10 // 128])


def large_gradient_norm(noise: torch.Tensor) -> Work:
    parts = [part.clone() for part in noise.bfloat16().repeat(8).tensor_split(GRADIENTS)]
    peers = {"PyTorch": lambda: partial(torch._foreach_norm, parts)}
    return Work(parts, "norm2", {}, lambda: [noise.double().norm() * 8**0.5], peers)


def gradient_norm(noise: torch.Tensor) -> Work:
    """Like a model's: every other tensor is a small bias."""
    sizes = [(1, 4, 2)[i // 2 % 3] * (1 if i % 2 else 1024) for i in range(GRADIENTS)]
    scale = GRADIENT_SHARE * len(noise) / sum(sizes)
    sizes = [math.ceil(size * scale) for size in sizes]
    joined = noise[: sum(sizes)]
    parts = [part.clone() for part in joined.split(sizes)]
    peers = {"PyTorch": lambda: partial(torch._foreach_norm, parts)}
    return Work(parts, "norm2", {}, lambda: [joined.double().norm()], peers)


def _keys_case(num_keys: int, skew: str) -> Case:
    group = "few keys" if num_keys < 10**6 else f"many keys, {skew}"
    return Case(f"keys-{num_keys}-{skew}", group, partial(sum_by_keys, num_keys, skew, ()))


CASES = [
    *(
        Case(f"matrix-{width}-{order}-axis{axis}", "matrix", partial(matrix_sum, width, order, axis))
        for order in "CF"
        for axis in (1, 0)
        for width in WIDTHS
    ),
    *(
        Case(f"{name}-{width}-axis{axis}", "halves", partial(half_sum, getattr(torch, name), width, axis))
        for name in ("float16", "bfloat16")
        for axis in (1, 0)
        for width in HALF_WIDTHS
    ),
    Case("middle-512x512", "block", partial(block_sum, (512, 512), 1)),
    Case("middle-64x8", "block", partial(block_sum, (64, 8), 1)),
    Case("middle-5x100", "block", partial(block_sum, (5, 100), 1)),
    Case("images-3x224x224", "block", partial(block_sum, (3, 224, 224), (0, 2, 3))),
    Case("images-64x56x56", "block", partial(block_sum, (64, 56, 56), (0, 2, 3))),
    Case("images-2048x7x7", "block", partial(block_sum, (2048, 7, 7), (0, 2, 3))),
    Case("statistics-whole", "statistics", whole_statistics),
    Case("statistics-columns", "statistics", column_statistics),
    Case("pair-whole", "pairs", partial(best_and_place, None)),
    Case("pair-rows", "pairs", partial(best_and_place, 4096)),
    Case("segments-8", "short segments", partial(segment_sum, 8)),
    Case("segments-1024", "long segments", partial(segment_sum, 1024)),
    Case("segments-zipf", "short segments", partial(segment_sum, None)),
    *(_keys_case(num_keys, skew) for num_keys in (16, 1000, 10**6) for skew in ("uniform", "zipf")),
    *(
        Case(f"{op}-keys-1000", f"{op} by keys", partial(other_op_by_keys, op, 1000))
        for op in ("max", "argmax", "var")
    ),
    Case("max-keys-1000000", "many keys, max", partial(other_op_by_keys, "max", 10**6)),
    Case("growing-keys", "growing keys", sum_by_growing_keys),
    Case("features-50000x128", "centroids", partial(sum_by_keys, 50_000, "uniform", (128,))),
    Case("centroids-100x64", "centroids", partial(sum_by_keys, 100, "uniform", (64,))),
    Case("list-300", "list", gradient_norm),
    Case("list-300-bfloat16", "list", large_gradient_norm),
]
