"""Compiles custom ops, whose kernels the double loads but does not run. test_python.py runs this file."""

import contextlib
import logging
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import streampol as sp

import support.double
from support.build import run_python
from support.custom_ops import CASES, PAIR, RANGE, lto_ir_of
from support.producers import InterfaceArray

double = support.double.load()

ADD = "__device__ float add(float a, float b) { return a + b; }"
RANGES = "struct Range { float low, high; int count; };\n"


def on_gpu(shape, dtype="f4", device=0):
    like = np.empty(shape, dtype)
    return InterfaceArray(double.allocate(device, like.nbytes, False), like)


def launches(x, out, op, **options):
    double.forget_calls()
    sp.reduce_into(x, out, op, **options)
    return double.calls(b"cuLaunchKernelEx")


@contextlib.contextmanager
def compiler_runs(caplog):
    """A list that gets an item for each run within the block."""
    runs = []
    sp.enable_logging()
    with caplog.at_level(logging.INFO, "streampol"):
        caplog.clear()
        yield runs
    sp.disable_logging()
    runs += [each for each in caplog.messages if each.startswith("compiling")]


@pytest.mark.parametrize("name", ["uint8", "transform", "3 bytes"])
def test_each_kernel_compiles(name):
    case = CASES[name]
    items, h_init = case.sample(1).dtype, case.values(case.sample(1))
    for shape, out_shape, options in [
        ((100_000,), (), {}),
        ((1000, 3), (1000,), {"axis": 1}),
        ((1000, 300), (300,), {"axis": 0}),
        ((1000, 2), (9, 2), {"offsets": on_gpu(10, "i4")}),
    ]:
        assert (
            launches(on_gpu(shape, items), on_gpu(out_shape, h_init.dtype), case.op, h_init=h_init, **options)
            == 1
        )


@pytest.mark.parametrize(
    ("source", "items", "values", "error", "words"),
    [
        (
            "\n\nfloat add(float a, float b) { return a + c; }",
            "f4",
            "f4",
            sp.CompileError,
            r'source\(3\).*"c"(.|\n)*a \+ c',
        ),
        ("float add(float a, float b) { return a + b;", "f4", "f4", sp.CompileError, 'expected a "}"'),
        (
            "float plus(float a, float b) { return a + b; }",
            "f4",
            "f4",
            TypeError,
            "no function of the op's name",
        ),
        (ADD, "f8", "f8", TypeError, "cannot hold the output's values.*float64"),
        (ADD, "i4", "i4", TypeError, "cannot hold the output's values.*int32"),
        (
            "int add(int a, int b) { return max(a, b); }",
            "u4",
            "u4",
            TypeError,
            "takes a type that cannot hold",
        ),
        (
            "double add(float a, float b) { return a; }",
            "f8",
            "f8",
            TypeError,
            "takes a type that cannot hold",
        ),
        ("void add(float *a, float *b, float *c) {}", "i4", "i4", TypeError, "another kind of number"),
        ("void add(const int *a, const int *b, int *c) {}", "u4", "u4", TypeError, "another kind of number"),
        (ADD, RANGE, RANGE, TypeError, "no function of the op's name"),
        ("double add(double a, double b) { return a + b; }", "c8", "c8", TypeError, "no function"),
        (
            RANGES + "Range add(Range a, Range b) { return a; }",
            PAIR,
            PAIR,
            TypeError,
            "size.*12 bytes.*struct of 16",
        ),
        (
            RANGES + "void add(Range *a, Range *b, Range *c) { *c = *a; }",
            "f8",
            "f8",
            TypeError,
            "size.*12 bytes",
        ),
        (b"not LTO-IR at all", "f4", "f4", sp.CompileError, "does not link"),
    ],
)
def test_bad_code_is_refused_before_any_launch(source, items, values, error, words):
    with pytest.raises(error, match=words):
        launches(on_gpu(10, items), on_gpu(1, values), sp.CustomOp(source, "add", dtype=values))
    assert double.calls(b"cuLaunchKernelEx") == 0


def test_a_transform_may_widen_its_items_but_not_narrow_them():
    def prepare(parameter, items):
        source = f"{ADD} float of({parameter} x) {{ return x; }}"
        sp.prepare(on_gpu(10, items), on_gpu(1), sp.CustomOp(source, "add", transform="of"))

    for parameter, items in [("float", "i8"), ("int", "u2"), ("const double &", "f2"), ("char", "?")]:
        prepare(parameter, items)
    for parameter, items in [("int", "f4"), ("int", "i8"), ("float", "f8")]:
        with pytest.raises(TypeError, match="takes a type that cannot hold"):
            prepare(parameter, items)


def test_the_standard_constants_are_there():
    source = (
        "__device__ float least(float a, float b) { return a == INFINITY ? b : b == INFINITY ? a : NAN; }"
    )
    assert launches(on_gpu(9), on_gpu(1), sp.CustomOp(source, "least")) == 1


def test_macros_of_any_name_reach_only_the_source():
    source = "#include <stdint.h>\nT add(T a, T b) { return (a + b) % N + V + (a == INT64_MIN) * size; }"
    op = sp.CustomOp(source, "add", options=["-DT=int64_t", "-DN=7", "-DV", "-Dsize=0", "-Db=", "-Ub"])
    assert launches(on_gpu(10, "i8"), on_gpu(1, "i8"), op) == 1


def test_an_error_names_the_users_file(tmp_path):
    file = tmp_path / "my op.cu"
    file.write_bytes("\ufeff// Größe\r\nfloat add(float a, float b) { oops }\r\n".encode())
    with pytest.raises(sp.CompileError, match=r"my op\.cu\(2\).*oops"):
        sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp(file, "add"))


def test_an_unknown_option_is_named():
    with pytest.raises(sp.CompileError, match="--no-such"):
        sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp(ADD, "add", options=["--no-such"]))


def test_the_toolkits_headers_are_found():
    source = (
        "#include <cuda/std/complex>\nusing C = cuda::std::complex<float>; C add(C a, C b) { return a + b; }"
    )
    assert launches(on_gpu(10, "c8"), on_gpu(1, "c8"), sp.CustomOp(source, "add")) == 1


def test_lto_ir_is_linked_or_its_missing_function_named():
    code = lto_ir_of('extern "C" __device__ void add(void *a, void *b, void *c) { *(int *)c = *(int *)a; }')
    assert launches(on_gpu(10, "i4"), on_gpu(1, "i4"), sp.CustomOp(code, "add", dtype="i4")) == 1
    with pytest.raises(sp.CompileError, match=r"does not link(.|\n)*plus"):
        sp.prepare(on_gpu(10, "i4"), on_gpu(1, "i4"), sp.CustomOp(code, "plus", dtype="i4"))


def test_all_that_matters_is_in_the_key_and_nothing_else(caplog):
    source = (
        "template <class T> T add(T a, T b) { return a + b; } template <class T> T also(T a, T) { return a; }"
    )

    def runs(text=source, name="add", dtype="f4", device=0, count=10, h_init=None, **keywords):
        with compiler_runs(caplog) as seen:
            op = sp.CustomOp(text, name, **keywords)
            sp.reduce_into(on_gpu(count, dtype, device), on_gpu(1, dtype, device), op, h_init=h_init)
        return len(seen)

    assert runs() == 1
    double.forget_calls()
    assert runs() == runs(count=10**6, h_init=3) == double.calls(b"cuModuleLoadData") == 0
    changes = [{"text": source + " "}, {"name": "also"}, {"dtype": "i4"}, {"device": 1}, {"options": ["-DX"]}]
    assert [runs(**change) for change in changes] == [1] * len(changes)


@pytest.mark.parametrize("how", ["option", "quotes", "path"])
def test_code_that_includes_the_users_files_is_never_cached(tmp_path, how):
    header = tmp_path / "add.h"
    source = {
        "option": "#include <add.h>",
        "quotes": f'# include "{header}"',
        "path": f"#include <{header}>",
    }[how]
    options = [f"-I{tmp_path}"] * (how == "option")
    header.write_text(ADD)
    sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp(source, "add", options=options))
    header.write_text("#error changed")
    with pytest.raises(sp.CompileError, match="changed"):
        sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp(source, "add", options=options))


IN_A_NEW_PROCESS = f"""
import os, sys
os.dup2(1, 2)
sys.path.append({str(Path(__file__).parent)!r})
from compiling import *
try:
    sp.reduce_into(on_gpu(10), on_gpu(1), sp.CustomOp(ADD, "add", link=[b"some"] * ("LINKS" in os.environ)))
except sp.CudaError as error:
    print(error)
"""


def test_a_second_process_compiles_only_if_the_entry_is_damaged(tmp_path):
    def log():
        return run_python(IN_A_NEW_PROCESS, STREAMPOL_CACHE_DIR=str(tmp_path), STREAMPOL_LOG="info")

    assert "compiling a custom op" in log()
    assert "compiling" not in log()
    (entry,) = tmp_path.iterdir()
    sound = entry.read_bytes()
    entry.write_bytes(sound[:5000] + bytes([sound[5000] ^ 1]) + sound[5001:])
    assert "compiling a custom op" in log()
    assert "compiling" not in log()


def test_a_missing_compiler_or_linker_is_named(tmp_path):
    assert "needs NVRTC" in run_python(IN_A_NEW_PROCESS, STREAMPOL_CUDA_HOME=str(tmp_path))
    sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp(ADD, "add"))
    nvrtc = next(word for word in Path("/proc/self/maps").read_text().split() if "/libnvrtc.so" in word)
    (tmp_path / "lib").mkdir()
    os.symlink(nvrtc, tmp_path / "lib" / ".".join(Path(nvrtc).name.split(".")[:3]))
    assert "needs nvJitLink" in run_python(IN_A_NEW_PROCESS, STREAMPOL_CUDA_HOME=str(tmp_path), LINKS="1")


def test_a_linker_with_only_versioned_names_is_used(tmp_path):
    """nvJitLink 12.0 to 12.2 are such. This one fails at its first call."""
    sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp(ADD, "add"))
    nvrtc = next(word for word in Path("/proc/self/maps").read_text().split() if "/libnvrtc.so" in word)
    (folder := tmp_path / "lib").mkdir()
    os.symlink(nvrtc, folder / ".".join(Path(nvrtc).name.split(".")[:3]))
    names = "Create Destroy AddData Complete GetErrorLogSize GetErrorLog GetLinkedCubinSize GetLinkedCubin"
    source = "".join(f'int __nvJitLink{name}_12_0() {{ puts("called"); exit(0); }}' for name in names.split())
    command = ["cc", "-shared", "-fPIC", "-include", "stdio.h", "-include", "stdlib.h", "-x", "c", "-"]
    subprocess.run([*command, "-o", folder / "libnvJitLink.so.12"], input=source, text=True, check=True)
    assert run_python(IN_A_NEW_PROCESS, STREAMPOL_CUDA_HOME=str(tmp_path), LINKS="1") == "called\n"


def test_headers_that_are_not_beside_nvrtc_come_from_the_toolkit_in_use(tmp_path):
    script = """
        import streampol as sp
        from driver_double.compiling import on_gpu

        try:
            sp.prepare(on_gpu(10), on_gpu(1), sp.CustomOp("#include <only_here.h>", "add"))
        except sp.CompileError as error:
            print(error)
    """
    for name, text in [("good", ADD), ("bad", "#error the other toolkit")]:
        (folder := tmp_path / name / "include" / "cccl").mkdir(parents=True)
        (folder.parent / "cuda_runtime.h").touch()
        (folder / "only_here.h").write_text(text)
        for each in (folder, folder.parent):  # So that only their paths tell them apart in the cache.
            os.utime(each, (0, 0))
    assert run_python(script, CUDA_HOME=str(tmp_path / "good")) == ""
    assert "the other toolkit" in run_python(script, CUDA_HOME=str(tmp_path / "bad"))
