"""As much of CuPy and PyTorch as keeps a current stream, on the driver double and its two GPUs."""

import ctypes
import threading
from types import SimpleNamespace

import support.double

double = support.double.load()
current_device = ctypes.CDLL("libcuda.so.1").double_current_device


def get_device():
    return max(current_device(), 0)


def make_cupy():
    class State(threading.local):
        def __init__(self):
            self.current = [Stream.null] * 2
            self.stacks = [[Stream.null], [Stream.null]]
            self.pushed_on = []

    class Stream:
        """Non-blocking. The end of a block goes back to the enclosing block's, not to that of `use()`."""

        def __init__(self, null=False, ptr=None):
            self.ptr = 0 if null else ptr or double.stream_create(get_device(), False)
            self.device_id = get_device() if self.ptr > 2 else -1

        @classmethod
        def from_external(cls, other):
            external = cls(ptr=other.__cuda_stream__()[1])
            external.device_id = -1
            return external

        def __cuda_stream__(self):
            return 0, self.ptr

        def __eq__(self, other):
            return self.ptr == other.ptr

        def use(self):
            assert self.device_id in (-1, get_device()), "the stream is for another GPU"
            state.current[get_device()] = self

        def __enter__(self):
            self.use()
            state.stacks[get_device()].append(self)
            state.pushed_on.append(get_device())
            return self

        def __exit__(self, *_):
            gpu = state.pushed_on.pop()
            state.stacks[gpu].pop()
            below = state.stacks[gpu][-1]  # One with no GPU goes to the current GPU, not to `gpu`.
            state.current[get_device() if below.device_id < 0 else below.device_id] = below

    Stream.null, Stream.ptds = Stream(null=True), Stream(ptr=2)
    state = State()
    cuda = SimpleNamespace(
        Stream=Stream,
        get_current_stream=lambda gpu=-1: state.current[get_device() if gpu < 0 else gpu],
        runtime=SimpleNamespace(setDevice=double.set_device, getDevice=get_device),
    )
    return SimpleNamespace(cuda=cuda, state=state, ndarray=type("ndarray", (), {}))


def make_torch(has_private_calls):
    class State(threading.local):
        def __init__(self):
            self.handles = [0, 0]

    class Stream:
        device_type = 1

        def __init__(self, stream_id=None, device_index=None, device_type=1):
            handle, gpu = stream_id, device_index
            self.device_index = get_device() if gpu is None else gpu
            self.cuda_stream = double.stream_create(self.device_index, False) if handle is None else handle
            self.stream_id = self.cuda_stream

        def __cuda_stream__(self):
            return 0, self.cuda_stream

        def __eq__(self, other):
            return (self.cuda_stream, self.device_index) == (other.cuda_stream, other.device_index)

    def set_handle(handle, gpu, _kind=1):
        assert handle not in (1, 2), "PyTorch must never be given this handle"
        double.set_device(gpu)
        state.handles[gpu] = handle

    state = State()
    cuda = SimpleNamespace(
        Stream=Stream,
        ExternalStream=Stream,
        is_available=lambda: True,
        default_stream=lambda gpu: Stream(0, gpu),
        current_stream=lambda gpu: Stream(state.handles[gpu], gpu),
        set_stream=lambda stream: set_handle(stream.cuda_stream, stream.device_index),
        set_device=double.set_device,
    )
    private = {
        "_cuda_getCurrentStream": lambda gpu: (state.handles[gpu], gpu, 1),
        "_cuda_getCurrentRawStream": lambda gpu: state.handles[gpu],
        "_cuda_setStream": set_handle,
    }
    # It has no tensors, so these need only be there.
    autograd_calls = {
        "_dispatch_key_parse": len,
        "_increment_version": None,
        "_is_any_autocast_enabled": None,
        "_len_torch_dispatch_stack": None,
    }
    return SimpleNamespace(
        autograd=SimpleNamespace(forward_ad=SimpleNamespace()),
        is_grad_enabled=None,
        __version__="2.9",
        Tensor=type("Tensor", (), {}),
        nn=SimpleNamespace(Parameter=type("Parameter", (), {})),
        cuda=cuda,
        version=SimpleNamespace(hip=None),
        _C=SimpleNamespace(**autograd_calls, **(private if has_private_calls else {})),
    )
