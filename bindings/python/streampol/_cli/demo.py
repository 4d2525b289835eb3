"""`streampol demo`: reductions and scopes, on the GPU if there is one, each checked and timed."""

import contextlib

from .._core import devices
from .._core.devices import HOST
from .._core.errors import CudaError
from . import demo_data, demo_groups, demo_scopes, demo_whole
from .demo_tools import Device
from .gpu_buffer import Driver
from .info import describe_device, device_summary


def run(path: str | None) -> int:
    data = demo_data.generate() if path is None else demo_data.load(path)
    try:
        number = devices.current_gpu()
    except CudaError as error:
        print(f"No GPU, so this runs on the host: {error}")
        number = HOST
    device = Device(devices.device_name(number), None if number == HOST else Driver())
    print(f"Device: {device.name} ({device_summary(describe_device(number))})")
    print(f"Data:   {path or 'generated'}, {data.dtype.name}, shape {data.shape}")

    parts = [demo_whole.show] if path else [demo_whole.show, demo_groups.show, demo_scopes.show]
    with contextlib.nullcontext() if device.driver is None else device.driver.primary_context(number):
        source = device.upload(data.items, data.shape, data.dtype.typestr)
        verdicts = [show(data, source, device) for show in parts]
    print(f"\n{'Every' if all(verdicts) else 'NOT every'} result agrees with {data.checker} on the host.")
    return 0 if all(verdicts) else 1
