"""Compiles iterators and Python functions, and sees what is compiled again. test_python.py runs this file."""

import functools
import gc
import hashlib
import importlib
import math
import textwrap
import time
import types
import weakref
from pathlib import Path

import numpy as np
import pytest
import streampol as sp
from streampol import compute
from streampol.compute import CountingIterator, OpKind, TransformIterator, ZipIterator, gpu_struct
from streampol.compute._fingerprint import Fingerprint
from streampol.compute._functions import compiled

import support.double
from support.build import run_python
from support.producers import InterfaceArray

double = support.double.load()

Pair = gpu_struct({"index": np.int32, "score": np.float64})
settings = types.ModuleType("settings")
LIMIT = 1


def keep_numba_off_the_driver():
    """It asks the driver for a GPU's architecture, by calls that the double does not have."""
    dispatcher = importlib.import_module("numba.cuda.dispatcher")
    dispatcher.get_current_device = lambda: types.SimpleNamespace(compute_capability=(9, 0))


setup_module = keep_numba_off_the_driver


def on_gpu(shape, dtype="f8", device=0):
    like = np.empty(shape, dtype)
    array = InterfaceArray(double.allocate(device, like.nbytes, False), like)
    array.__cuda_array_interface__["descr"] = like.dtype.descr
    return array


def loads(d_in, op, h_init):
    """The number of modules that the call loads."""
    double.forget_calls()
    compute.reduce_into(d_in=d_in, d_out=on_gpu(1, h_init.dtype), num_items=5, op=op, h_init=h_init)
    assert double.calls(b"cuLaunchKernelEx") == 1
    return double.calls(b"cuModuleLoadData")


def join(a, b):
    return Pair(a.index + b[0], max(a.score, b.score))


def test_other_arrays_and_starts_need_no_new_kernel():
    calls = [
        (ZipIterator(CountingIterator(np.int32(start)), on_gpu(9)) + start, join, Pair(start, 0))
        for start in (0, 3)
    ]
    assert [loads(*call) for call in calls] == [1, 0]


def test_segments_of_described_structs():
    begins = TransformIterator(CountingIterator(0), lambda row: 2 * row)
    double.forget_calls()
    compute.segmented_reduce(
        d_in=on_gpu(8, Pair.dtype),
        d_out=on_gpu(4, Pair.dtype),
        num_segments=4,
        start_offsets_in=begins,
        end_offsets_in=begins + 1,
        op=join,
        h_init=Pair(0, 0),
    )
    assert double.calls(b"cuLaunchKernelEx") == 2


def test_whatever_numba_freezes_is_in_the_fingerprint(monkeypatch):
    shift, table = 0.0, np.zeros(3)
    monkeypatch.setattr(settings, "scale", 1, raising=False)

    def helper(x, power=2):
        return x**power + LIMIT

    def function(x):
        return (lambda: helper(x) * settings.scale)() + shift + table[0]

    seen = [Fingerprint(function, None).words]

    def is_new():
        seen.append(Fingerprint(function, None).words)
        return seen[-1] not in seen[:-1]

    assert not is_new()
    shift = -0.0
    assert is_new()
    shift = 0
    assert is_new()
    shift = np.int64(0)
    assert is_new()
    table[2] = 1
    assert is_new()
    monkeypatch.setitem(globals(), "LIMIT", True)
    assert is_new()
    settings.scale = 2
    assert is_new()
    helper.__defaults__ = (3,)
    assert is_new()


def test_a_modules_variable_is_seen_however_it_is_reached(monkeypatch):
    values = {}
    monkeypatch.setattr(settings, "__getattr__", values.get, raising=False)
    for function in (lambda x: x * settings.lazy, lambda x: x * getattr(settings, "lazy")):  # noqa: B009
        values["lazy"] = 1
        before = Fingerprint(function, None).words
        values["lazy"] = 2
        assert Fingerprint(function, None).words != before


def test_only_a_librarys_own_function_is_known_by_its_name():
    def calling(helper):
        return Fingerprint(lambda x: helper(x), None)

    assert all(calling(each).is_portable for each in (math.sqrt, abs, np.sqrt, np.clip, np.float32))
    assert not calling(functools.wraps(np.clip)(lambda x: x)).is_portable


def test_helpers_of_one_code_are_told_apart():
    def scaling(factor):
        return lambda x: x * factor

    def words(f, g, h):
        return Fingerprint(lambda x: f(x) + g(x) + h(x), None).words

    double_it, triple_it = scaling(2), scaling(3)
    assert words(double_it, triple_it, double_it) != words(double_it, triple_it, triple_it)


def test_another_captured_array_needs_no_new_kernel():
    def call(table):
        return loads(
            TransformIterator(on_gpu(5, "i4"), lambda i: table[i, 1] / len(table)), OpKind.PLUS, np.zeros(1)
        )

    assert [
        call(on_gpu(shape, dtype)) for shape, dtype in [((5, 2), "f8"), ((9, 3), "f8"), ((5, 2), "f4")]
    ] == [1, 0, 1]


def test_two_functions_of_half_precision_share_a_kernel():
    assert (
        loads(TransformIterator(on_gpu(5, "f2"), lambda a: a * a), lambda a, b: a + b, np.zeros(1, "f2")) == 1
    )


def test_no_cache_keeps_an_array_alive():
    def call(x, table):
        loads(TransformIterator(x, lambda i: table[i]), OpKind.PLUS, np.zeros(1))
        return weakref.ref(x), weakref.ref(table)

    arrays = call(on_gpu(5, "i4"), on_gpu(5))
    sp.current_stream().synchronize()
    deadline = time.monotonic() + 30
    while any(each() for each in arrays):
        assert time.monotonic() < deadline
        gc.collect()


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (lambda a, b: a.missing, r"compiling_python\.py:\d+, does not compile(.|\n)*missing"),
        (lambda a, b: (a, b), "cannot become one of float64"),
        (lambda a: a, "argument"),
        (lambda a, b: Pair(a), "does not compile"),
    ],
)
def test_a_function_that_does_not_compile(op, words):
    with pytest.raises(sp.CompileError, match=words):
        loads(on_gpu(5), op, np.zeros(1))
    assert double.calls(b"cuLaunchKernelEx") == 0


def test_arrays_inside_an_iterator_are_on_one_device():
    with pytest.raises(ValueError, match="different devices"):
        loads(ZipIterator(on_gpu(5, "i4"), on_gpu(5, device=1)), join, Pair(0, 0))


def test_a_second_process_needs_no_numba(tmp_path):
    source = f"""
    import sys
    sys.path.append({str(Path(__file__).parent)!r})
    from compiling_python import *
    loads(TransformIterator(on_gpu(5), lambda x: Pair(1, x)), join, Pair(0, 0))
    print("numba" in sys.modules)
    """
    run_python(
        source.replace("loads(", "keep_numba_off_the_driver(); loads("), STREAMPOL_CACHE_DIR=str(tmp_path)
    )
    assert run_python(source, STREAMPOL_CACHE_DIR=str(tmp_path)).strip() == "False"


def in_a_new_process(source, cache, **variables):
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from compiling_python import *"
    return run_python(f"{start}\n{textwrap.dedent(source)}", STREAMPOL_CACHE_DIR=str(cache), **variables)


def code_of(function):
    """A digest of the device code that a call would link."""
    made = compiled(function, (np.dtype("f8"),), None, 0, None)
    return hashlib.sha256(repr(made).encode()).hexdigest()


OVERLOAD = """
import numpy as np
from numba.cuda import extending

@extending.register_jitable
def helper(x):
    return x * {factor}

def extend():
    extending.overload(np.i0)(lambda x: lambda x: helper(x))
"""


@pytest.mark.parametrize("is_plugin", [False, True])
def test_a_changed_overload_is_compiled_again(tmp_path, is_plugin):
    source = "keep_numba_off_the_driver(); print(code_of(lambda x: np.i0(x)))"
    if is_plugin:
        (tmp_path / "ours-1.dist-info").mkdir()
        (tmp_path / "ours-1.dist-info/METADATA").write_text("Name: ours\nVersion: 1\n")
        (tmp_path / "ours-1.dist-info/entry_points.txt").write_text(
            "[numba_cuda_extensions]\ninit = ours:extend"
        )
    else:
        source = f"import ours; ours.extend(); {source}"

    def code_for(factor):
        (tmp_path / "ours.py").write_text(OVERLOAD.format(factor=factor))
        return in_a_new_process(f"sys.path.append({str(tmp_path)!r}); {source}", tmp_path / "cache")

    assert code_for(2) != code_for(30)


def test_which_extensions_keep_functions_out_of_the_disk_cache(tmp_path):
    source = """
    import operator, os
    from streampol.compute._extensions import numba_is_extended
    from streampol.compute._numba_types import numpy_as_numba_expects

    with numpy_as_numba_expects():
        import numba.extending
        from numba.cuda import cudadecl, cudaimpl, extending, types
        from numba.cuda.typing import templates

    keep_numba_off_the_driver()
    code_of(lambda x: Pair(1, math.sqrt(x)))

    def after(register):
        child = os.fork()  # A registration cannot be taken back.
        if child == 0:
            register()
            os._exit(numba_is_extended())
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def choose(x):
        return lambda x: x

    class Ours(types.Type):
        pass

    class Declared(templates.ConcreteTemplate):
        key, cases = math.ulp, [types.float64(types.float64)]

    print(*map(after, [
        lambda: extending.overload(math.ulp)(choose),
        lambda: extending.overload(abs)(functools.wraps(np.clip)(lambda x: None)),
        lambda: extending.overload(operator.matmul)(choose),
        lambda: numba.extending.overload(np.i0)(choose),
        lambda: extending.overload_method(types.Float, "twice")(choose),
        lambda: extending.overload_attribute(types.Array, "first")(choose),
        lambda: extending.type_callable(math.ulp)(choose),
        lambda: cudadecl.registry.register_global(math.ulp, types.Function(Declared)),
        lambda: cudaimpl.lower(math.sqrt, types.float64)(choose),
        lambda: extending.lower_cast(types.Float, types.Integer)(choose),
    ]))
    print(*map(after, [
        lambda: None,
        lambda: numba.njit(lambda x: np.ones(x).sum())(3),
        lambda: extending.register_jitable(choose),
        lambda: extending.intrinsic(choose),
        lambda: extending.overload(join)(choose),
        lambda: extending.overload_method(Ours, "twice")(choose),
        lambda: extending.lower_cast(Ours, types.Float)(choose),
    ]))
    for helper in (extending.register_jitable(choose), extending.intrinsic(choose), numba.njit(choose)):
        assert not Fingerprint(lambda x: helper(x), None).is_portable
    """
    assert [line.split() for line in in_a_new_process(source, tmp_path).splitlines()] == [
        ["1"] * 10,
        ["0"] * 7,
    ]


def test_without_numba_the_error_says_what_to_install():
    source = f"""
    import sys
    sys.path.append({str(Path(__file__).parent)!r})
    sys.modules["numba_cuda"] = None
    from compiling_python import *
    with pytest.raises(ImportError, match=r"streampol\\[compute\\]"):
        loads(on_gpu(5), lambda a, b: a + b, np.zeros(1))
    """
    run_python(source)
