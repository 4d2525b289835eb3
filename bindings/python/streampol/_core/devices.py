"""Devices. Inside the package one is an int: a GPU's number, or HOST."""

import functools
import operator
import os
import re
import warnings
from typing import Any, Final, SupportsIndex

from .._ffi import ffi, lib
from .errors import CudaError, check, type_name

HOST: Final = -1

DeviceLike = str | SupportsIndex | None

_MAX_DEVICE = 2**31 - 1


@functools.cache
def gpu_count() -> int:
    """How many GPUs there are. With none, `CudaError` says why."""
    count = ffi.new("int32_t *")
    check(lib.streampol_cuda_device_count(count))
    return int(count[0])


def current_device() -> int:
    """This thread's GPU, or HOST where there is none."""
    device = ffi.new("streampol_device *")
    check(lib.streampol_current_device(device))
    return from_dlpack(device.device_type, device.device_id)


@functools.cache
def _fixed_device() -> int | None:
    device = current_device()
    return device if device == HOST or gpu_count() == 1 else None


# A child cannot use its parent's GPU.
os.register_at_fork(after_in_child=_fixed_device.cache_clear)
os.register_at_fork(after_in_child=gpu_count.cache_clear)


@functools.cache
def warn_of_old_driver() -> None:
    """For a scope that falls back to the host. The frameworks may still use that GPU, with no scope."""
    try:
        gpu_count()
    except CudaError as error:
        if "too old" in str(error):
            warnings.warn(f"scope() is on the host, because {error}", RuntimeWarning, stacklevel=5)


def is_device_fixed() -> bool:
    """Whether `current_device` can have only one answer."""
    return _fixed_device() is not None


def default_device() -> int:
    """`current_device`, without asking the library again where the answer is fixed."""
    fixed = _fixed_device()
    return current_device() if fixed is None else fixed


def require_gpu(gpu: int) -> None:
    """Raises unless there is a GPU of that number."""
    if gpu >= gpu_count():
        raise ValueError(f"there is no device cuda:{gpu}: the driver sees {gpu_count()}")


def current_gpu() -> int:
    """This thread's GPU. With none, `CudaError` says why."""
    return current_device() if gpu_count() > 1 else 0


def from_dlpack(device_type: int, device_id: int) -> int:
    """The device whose memory DLPack's codes name."""
    if device_type in (lib.STREAMPOL_DEVICE_CPU, lib.STREAMPOL_DEVICE_CUDA_HOST):
        return HOST
    if device_type in (lib.STREAMPOL_DEVICE_CUDA, lib.STREAMPOL_DEVICE_CUDA_MANAGED) and device_id >= 0:
        return int(device_id)
    raise ValueError(f"DLPack device ({int(device_type)}, {device_id}) is neither the host nor a CUDA GPU")


@functools.lru_cache(maxsize=64)
def to_native(device: int) -> Any:
    """A `streampol_device`."""
    fields = (lib.STREAMPOL_DEVICE_CPU, 0) if device == HOST else (lib.STREAMPOL_DEVICE_CUDA, device)
    return ffi.new("streampol_device *", fields)[0]


def device_name(device: int) -> str:
    """The device as users write it."""
    return "cpu" if device == HOST else f"cuda:{device}"


def parse_device(device: DeviceLike) -> int:
    """The device that a `device=` argument names."""
    if device is None:
        return default_device()
    if isinstance(device, str):
        if device == "cpu":
            return HOST
        if device == "cuda":
            return current_gpu()
        numbered = re.fullmatch(r"cuda:([0-9]+)", device)
        if numbered is None:
            raise ValueError(f"unknown device {device!r}; give 'cpu', 'cuda', 'cuda:N' or a GPU's number")
        number = int(numbered[1])
    elif isinstance(device, SupportsIndex) and not isinstance(device, bool):
        number = operator.index(device)
    else:
        raise TypeError(f"device must be a string, a GPU's number or None, not {type_name(device)}")
    if not 0 <= number <= _MAX_DEVICE:
        raise ValueError(f"{number} cannot be the number of a GPU")
    return number
