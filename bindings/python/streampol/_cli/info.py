"""`streampol info`: versions, devices, and the settings in force with where each came from."""

import json
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._core import devices
from .._core.config import config, library_version
from .._core.errors import ConfigError, CudaError, check, text, text_from
from .._ffi import ffi, lib
from .link_flags import LIBRARY


def describe_device(device: int) -> dict[str, Any]:
    info = ffi.new("streampol_device_info *", {"size": ffi.sizeof("streampol_device_info")})
    check(lib.streampol_device_get_info(devices.to_native(device), info))
    return {
        "device": devices.device_name(device),
        "name": text(info.name),
        "architecture": text(info.architecture),
        "memory_bytes": info.memory_bytes,
        "processors": info.processors,
        "driver_version": info.driver_version,
    }


def device_summary(device: dict[str, Any]) -> str:
    """One line for what `describe_device` gave."""
    parts = [device["name"], device["architecture"], f"{device['memory_bytes'] / 2**30:.0f} GiB"]
    if device["device"] == "cpu":
        parts.append(f"{device['processors']} thread{'s' * (device['processors'] != 1)}")
    else:
        major, rest = divmod(device["driver_version"], 1000)
        parts += [f"{device['processors']} multiprocessors", f"driver for CUDA {major}.{rest // 10}"]
    return ", ".join(parts)


def _loaded_library() -> str:
    """It may be the system's, or one that another package has loaded first."""
    mappings = [
        line.split(maxsplit=5)[-1] for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    ]
    return next((path for path in mappings if LIBRARY.name in path), str(LIBRARY))


def _gather() -> dict[str, Any]:
    """A failure is part of the report, since finding one is what people run this for."""
    architectures = text(lib.streampol_cuda_architectures()).split()
    report: dict[str, Any] = {
        "version": library_version(),
        "python": platform.python_version(),
        "library": _loaded_library(),
        "host_only": not architectures,
        "cuda_architectures": architectures,
        "devices": [describe_device(devices.HOST)],
        "cuda_error": None,
        "settings": {},
        "config_error": None,
    }
    try:
        report["devices"] += [describe_device(gpu) for gpu in range(devices.gpu_count())]
    except CudaError as error:
        report["cuda_error"] = str(error)
    try:
        report["settings"] = {
            key: {"value": value, "origin": text_from(lib.streampol_config_origin, key.encode())}
            for key, value in config().items()
        }
    except ConfigError as error:
        report["config_error"] = str(error)
    return report


def _rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "streampol", report["version"]
    yield "python", report["python"]
    yield "library", report["library"]
    yield (
        "build",
        "host-only" if report["host_only"] else f"CUDA for {' '.join(report['cuda_architectures'])}",
    )
    for device in report["devices"]:
        yield device["device"], device_summary(device)
    if report["cuda_error"]:
        yield "no GPU", report["cuda_error"]
    for key, setting in report["settings"].items():
        yield key, f"{setting['value']} ({setting['origin']})"
    if report["config_error"]:
        yield "bad setting", report["config_error"]


def run(as_json: bool) -> int:
    report = _gather()
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        for label, value in _rows(report):
            print(f"{label:<12} {value}")
    return 1 if report["config_error"] else 0
