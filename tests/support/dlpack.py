"""A DLPack producer for any memory, device and type. It records what its consumer asks for."""

import ctypes

CPU, CUDA = 1, 2
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}  # NumPy gives bfloat16 the kind "V"
FLOAT8_CODES = {"float8_e4m3fn": 10, "float8_e5m2": 12}
CAPSULE_NAME = b"dltensor"

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
    )


exported = {}


@Deleter
def forget(address):
    del exported[address]


class DLPackArray:
    """Items at `pointer`, laid out like the NumPy array `like`, in memory that `owner` keeps alive."""

    def __init__(self, pointer, like, device, owner=None):
        self.pointer, self.like, self.device, self.owner = pointer, like, device, owner
        self.consumer_streams = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **_):
        self.consumer_streams.append(stream)
        like = self.like
        dimensions = ctypes.c_int64 * like.ndim
        shape, strides = dimensions(*like.shape), dimensions(*(s // like.itemsize for s in like.strides))
        dtype = (FLOAT8_CODES.get(like.dtype.name, TYPE_CODES[like.dtype.kind]), 8 * like.itemsize, 1)
        tensor = ManagedTensor(self.pointer, *self.device, like.ndim, *dtype, shape, strides, 0, None, forget)
        exported[ctypes.addressof(tensor)] = (tensor, self)
        return new_capsule(ctypes.addressof(tensor), CAPSULE_NAME, None)
