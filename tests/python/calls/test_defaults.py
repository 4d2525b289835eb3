"""With default settings, `sp.reduce` and `@sp.scope()` break no program that CuPy or PyTorch gets right.

A first round loads the kernels and fills the allocators' pools, which might wait for the GPU and hide a race.
"""

import collections
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import streampol as sp

from support.build import run_python
from support.races import PATIENCE

cupy = pytest.importorskip("cupy")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.gpu

ROUNDS = (1, 2, 3)


def late_full(gpu, library, value):
    x = library.full(0)
    gpu.spin(library.stream())
    return library.add(x, value)


@pytest.mark.parametrize("producer", [lambda f: f, sp.scope()], ids=["plain", "scope"])
@pytest.mark.parametrize("consumer", [lambda f: f, sp.scope()], ids=["plain", "scope"])
def test_a_result_passes_between_threads(gpu, library, producer, consumer):
    make = producer(lambda value: sp.reduce(late_full(gpu, library, value), "max"))
    with ThreadPoolExecutor(1) as pool:
        for value in ROUNDS:
            assert float(consumer(sp.reduce)(pool.submit(make, value).result())) == value


def test_a_result_passes_from_a_gradient_hook(gpu):
    weights, largest = torch.zeros(1024, device="cuda", requires_grad=True), []

    def hook(gradient):
        gpu.spin(cupy.cuda.Stream.null)
        largest.append(sp.reduce(gradient, "max"))

    weights.register_hook(hook)
    for value in ROUNDS:
        (weights * value).sum().backward()
        assert sp.reduce(largest.pop()).item() == value


@pytest.mark.parametrize("wrap", [lambda f: f, sp.scope()], ids=["plain", "scope"])
def test_cupys_blocking_streams_stay_in_order_with_the_code_around_them(gpu, wrap):
    stream, x = cupy.cuda.Stream(), gpu.array([0])

    def write(value):
        gpu.spin(cupy.cuda.get_current_stream())
        gpu.fill(cupy.cuda.get_current_stream(), x, value)

    for value in ROUNDS:
        with stream:
            write(value)
        assert float(wrap(sp.reduce)(x)) == value
        wrap(write)(-value)
        assert gpu.read(stream, x) == -value


@pytest.mark.parametrize(
    "reader", [cupy.cuda.Stream, lambda: cupy.cuda.Stream.null], ids=["blocking", "legacy"]
)
def test_they_come_after_a_scope_on_a_side_stream_too(gpu, reader):
    stream, side, x = reader(), gpu.side_stream(), gpu.array([0])
    for value in ROUNDS:
        with sp.scope(side):
            gpu.spin(side)
            gpu.fill(side, x, value)
        assert gpu.read(stream, x) == value


def test_a_scopes_result_belongs_to_its_callers_stream(gpu, library):
    make, first, second = sp.scope()(library.full), library.side_stream(), library.side_stream()
    for value in ROUNDS:
        with first:
            x = make(value)
            gpu.spin(library.stream())
            seen = x.max()
            del x
        with second:
            make(-7)
        gpu.synchronize()
        assert float(seen) == value


def test_a_compiled_caller_gets_its_result_and_its_stream_back():
    output = run_python("""
        import torch, streampol as sp
        double = sp.scope()(lambda x: x * 2)
        caller = torch.compile(lambda x: double(x + 1) + 1, backend="aot_eager")
        print(*(caller(torch.full((1,), value, device="cuda")).item() for value in (1.0, 2.0, 3.0)))
        print(torch.cuda.current_stream().cuda_stream)
    """)
    assert output == "5.0 7.0 9.0\n0\n"


def test_a_loop_frees_its_temporaries_at_once(gpu):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sp.reduce, torch.ones(4, device="cuda")).result()
    before = torch.cuda.memory_allocated()
    gpu.spin(cupy.cuda.Stream.null, 0.2)
    for _ in range(20):
        sp.reduce(torch.ones(2**20, device="cuda"))
    assert torch.cuda.memory_allocated() <= before


def in_a_module(x):
    module = torch.nn.Sequential(torch.nn.Module())
    module[0].register_buffer("x", x)
    return module


PASSAGES = {
    "detach": ("Torch", lambda x: x, lambda x: x.detach()),
    "parameter": ("Torch", lambda x: x, torch.nn.Parameter),
    "module": ("Torch", in_a_module, lambda module: module[0].x),
    "deque": ("Cupy", lambda x: [[[[[collections.deque([x])]]]]], lambda held: held[0][0][0][0][0][0]),
    "view": ("Cupy", lambda x: x[1:], lambda x: x[1:]),
    "memory": ("Cupy", lambda x: x, lambda x: cupy.ndarray(x.shape, x.dtype, x.data)),
}


@pytest.mark.parametrize(("library", "pack", "unpack"), PASSAGES.values(), ids=PASSAGES, indirect=["library"])
def test_a_running_job_does_not_take_the_memory_of_a_result_that_is_being_read(gpu, library, pack, unpack):
    def overwrite(has_begun, may_go):
        has_begun.set()
        assert may_go.wait(PATIENCE)
        return len([library.full(-7) for _ in range(4)])

    with sp.Executor(1) as pool:
        for value in ROUNDS:
            with sp.scope() as stream:
                has_begun, may_go = threading.Event(), threading.Event()
                x = unpack(pool.submit(lambda value=value: pack(library.full(value))).result())
                following = pool.submit(overwrite, has_begun, may_go)
                assert has_begun.wait(PATIENCE)
                gpu.spin(stream)
                seen = x.min()
                del x
                may_go.set()
                following.result()
                assert seen.item() == value


def test_the_submitter_does_not_take_the_memory_of_an_argument_that_the_job_pops(gpu, library):
    def job(mailbox, has_dropped, may_end):
        gpu.spin(library.stream())
        seen = mailbox.pop().min()
        has_dropped.set()
        assert may_end.wait(PATIENCE)
        return seen

    with sp.Executor(1) as pool:
        for value in ROUNDS:
            with sp.scope():
                has_dropped, may_end = threading.Event(), threading.Event()
                running = pool.submit(job, [library.full(value)], has_dropped, may_end)
                assert has_dropped.wait(PATIENCE)
                assert len([library.full(-7) for _ in range(4)])
                may_end.set()
                assert float(running.result()) == value


def test_dropped_streams_keep_no_memory_once_pytorch_has_seen_them():
    """PyTorch reserves 2 MiB for each handle that it allocates on."""
    output = run_python("""
        import cupy, torch, weakref, streampol as sp
        x, theirs = torch.ones(4, device="cuda"), weakref.WeakSet()
        for _ in range(500):
            sp.reduce(x, stream=sp.Stream())
            with sp.scope(sp.Stream()):
                x + 1
            with cupy.cuda.Stream() as stream, sp.scope():
                theirs.add(stream)
            torch.cuda.synchronize()
        print(torch.cuda.memory_reserved() >> 20, len(theirs))
    """)
    mebibytes, cupys_streams = map(int, output.split())
    assert mebibytes <= 32 and cupys_streams <= 128


def test_a_capture_takes_in_no_other_threads_work():
    source = """
        import cupy, streampol as sp
        from concurrent.futures import ThreadPoolExecutor
        ours, theirs = cupy.zeros(1), cupy.zeros(1)
        add = sp.scope()(lambda x: x.__iadd__(1))
        with sp.scope(), ThreadPoolExecutor(1) as pool:
            stream = cupy.cuda.get_current_stream()
            add(ours), pool.submit(add, theirs).result()
            stream.begin_capture()
            add(ours), pool.submit(add, theirs).result()
            graph = stream.end_capture()
            for _ in range(3):
                graph.launch(stream)
        print(*ours.get(), *theirs.get())
    """
    assert run_python(source, STREAMPOL_MAX_STREAMS="1") == "4.0 2.0\n"
