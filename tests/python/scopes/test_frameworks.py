"""Scopes with the real CuPy and PyTorch. The other files here have the rules that need neither."""

import asyncio
import contextlib
import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import streampol as sp
from streampol.testing import delay

from support.build import run_python
from support.producers import StreamHandle
from support.races import HEAD_START, PATIENCE, on_new_thread

cupy = pytest.importorskip("cupy")
torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("error")]

frameworks = pytest.importorskip("support.frameworks")
COUNT, Cupy, Torch = frameworks.COUNT, frameworks.Cupy, frameworks.Torch


def handles():
    return Cupy.stream().handle, Torch.stream().handle


both_kinds = pytest.mark.parametrize("kind", [sp.scope, sp.ptds])


def test_both_frameworks_follow_nested_scopes_and_come_back():
    cupys, pytorchs = cupy.cuda.Stream(), torch.cuda.Stream()
    with sp.scope() as own, sp.scope():
        assert handles() == (own.handle, own.handle)
        for given, handle in ((cupys, cupys.ptr), (pytorchs, pytorchs.cuda_stream)):
            with contextlib.suppress(KeyError), sp.scope(given):
                assert handles() == (handle, handle)
                raise KeyError
            assert handles() == (own.handle, own.handle)
        assert on_new_thread(handles) == (0, 0)
    assert handles() == (0, 0)


@pytest.mark.parametrize(("handle", "expected"), [(0, (0, 0)), (1, (0, 0)), (2, (2, 0))])
def test_pytorch_has_handle_0_in_a_scope_on_a_default_stream(handle, expected):
    with torch.cuda.stream(torch.cuda.Stream()), sp.scope(StreamHandle(handle)):
        assert handles() == expected


def test_cupys_own_blocks_and_use_both_survive():
    used = cupy.cuda.Stream().use()
    try:
        with sp.scope() as stream:
            with cupy.cuda.Stream():
                pass
            assert cupy.cuda.get_current_stream().ptr == stream.handle
        assert cupy.cuda.get_current_stream() is used
    finally:
        cupy.cuda.Stream.null.use()


@both_kinds
def test_memory_that_one_thread_frees_is_not_written_under_another(gpu, library, kind):
    @kind()
    def free_early():
        x = library.full(1)
        gpu.spin(library.stream())
        library.add(x, 1)

    @kind()
    def allocate():
        fives = [library.full(5) for _ in range(8)]
        gpu.synchronize()
        return {float(end) for x in fives for end in (x.min(), x.max())}

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for _ in range(2):  # In the second round no allocation goes to the driver, which might wait.
            first.submit(free_early).result()
            assert second.submit(allocate).result() == {5}


def test_a_dropped_input_is_not_overwritten_by_another_threads_call(gpu, library):
    """Neither thread has a scope, so both allocate from the library's pool for the legacy stream."""
    ones, out = library.full(1), library.full(0)[:1]

    def reduce_and_drop():
        x = library.full(1)
        gpu.spin(sp.current_stream())
        sp.reduce_into(x, out)

    def overwrite():
        return [sp.reduce(ones.reshape(1, -1), "var", axis=0) for _ in range(8)]

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for _ in range(3):  # Later rounds load no kernel and ask the driver for no memory, which might wait.
            first.submit(reduce_and_drop).result()
            _zeros = second.submit(overwrite).result()
            gpu.synchronize()
            assert float(out[0]) == len(ones)
            del _zeros


@both_kinds
@pytest.mark.parametrize("outer", ["order", "respect", "ignore"])
@pytest.mark.usefixtures("explicit")
def test_the_callers_side_stream_is_ordered_both_ways(gpu, library, kind, outer):
    x, out = library.full(0), library.full(0)
    gpu.synchronize()
    with library.side_stream():
        with gpu.held(library.stream()):
            library.add(x, 1)
            with kind(outer=outer):
                sp.reduce_into(x, out[:1])
            time.sleep(HEAD_START)
        assert float(out[0]) == (0 if outer == "ignore" else COUNT)
        with kind(outer=outer):
            gpu.spin(library.stream(), 0.3)
            library.add(x, 1)
        assert float(x[0]) == (1 if outer == "ignore" else 2)


@both_kinds
@pytest.mark.parametrize(("writer", "reader"), [(Cupy, Torch), (Torch, Cupy)])
def test_one_framework_reads_what_the_other_wrote(gpu, kind, writer, reader):
    x = Cupy.full(0)
    views = {Cupy: x, Torch: torch.from_dlpack(x)}
    for each, view in views.items():
        each.add(view, 1)
    gpu.synchronize()
    with kind():
        gpu.spin(writer.stream())
        writer.add(views[writer], 1)
        assert float(views[reader][0]) == 3


@both_kinds
def test_a_scope_stays_in_order_with_the_legacy_code_around_it(gpu, library, kind):
    x = library.full(0)
    gpu.spin(library.stream())
    library.add(x, 1)
    with kind():
        assert float(x[0]) == 1
        gpu.spin(library.stream())
        library.add(x, 1)
    assert float(sp.reduce(x)) == 2 * COUNT


def test_another_threads_scope_ends_first(gpu, library):
    @sp.scope()
    def reduce():
        return float(sp.reduce(x))

    x = library.full(1)
    with sp.scope() as stream, ThreadPoolExecutor(1) as pool:
        pool.submit(reduce).result()
        with gpu.held(stream):
            assert pool.submit(reduce).result() == COUNT


@pytest.mark.parametrize("consumers", [sp.scope, sp.ptds, contextlib.nullcontext])
@pytest.mark.usefixtures("explicit")
def test_a_handed_off_array_is_not_reused_while_it_is_read(gpu, library, consumers):
    def consume(mailbox):
        with consumers(), mailbox.pop() as x:
            gpu.spin(library.stream(), 2 * gpu.SPIN_SECONDS)
            sp.reduce_into(x, out[:1])

    out = library.full(0)
    with sp.scope(), ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            x = library.full(0)
            gpu.spin(library.stream())
            mailbox = [sp.handoff(library.add(x, 1))]
            del x
            pool.submit(consume, mailbox).result()
            overwritten = [library.full(7) for _ in range(4)]
            gpu.synchronize()
            assert float(out[0]) == COUNT
            del overwritten


def test_a_consumer_on_the_legacy_stream_comes_after_the_hand_off(gpu, library):
    x = library.full(0)
    gpu.synchronize()
    with library.side_stream():
        gpu.spin(library.stream())
        sent = sp.handoff(library.add(x, 1))
    with sent:
        assert float(x[0]) == 1


@pytest.mark.usefixtures("explicit")
def test_a_jobs_result_is_not_reused_while_it_is_read(gpu, library):
    out = library.full(0)
    with sp.scope() as stream, sp.Executor(1) as pool:
        x = pool.submit(library.full, 1).result()
        address = library.address(x)
        pool.submit(int).result()  # The worker has now let go of the first job.
        gpu.spin(stream)
        sp.reduce_into(x, out[:1])
        del x
        assert library.address(pool.submit(library.full, 7).result()) == address
        assert float(out[0]) == COUNT


def test_tasks_keep_the_frameworks_streams_across_await():
    async def scoped():
        with sp.scope() as stream:
            await asyncio.sleep(0.001)
            assert handles() == (stream.handle, stream.handle)
            assert await asyncio.to_thread(sp.scope()(handles)) == handles()
            return stream

    async def by_hand():
        with Cupy.side_stream(), Torch.side_stream():
            before = handles()
            await asyncio.sleep(0.001)
            assert handles() == before
        assert handles() == (0, 0)

    async def main():
        return await asyncio.gather(*(task() for _ in range(8) for task in (scoped, by_hand)))

    sp.set_policy("per-task")
    try:
        assert len(set(sp.run(main())[::2])) == 8
    finally:
        sp.set_policy("per-thread")
    assert handles() == (0, 0)


def test_awaited_events_do_not_deadlock_with_pytorch_on_another_thread(gpu):
    finished = threading.Event()

    def launch():
        x = Torch.full(0)
        while not finished.is_set():
            x.add_(1)
        return float(x[0])

    async def wait_often(stream):
        for _ in range(100):
            delay(stream, 20e-6)
            await stream.record()

    async def main():
        await asyncio.wait_for(asyncio.gather(*(wait_often(sp.Stream()) for _ in range(100))), 3 * PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        launches = pool.submit(launch)
        try:
            sp.run(main())
        finally:
            finished.set()
    assert launches.result() > 0


def test_more_streams_than_callbacks_each_wake_their_own_waiter(gpu):
    async def main():
        streams = [sp.Stream() for _ in range(24)]
        stops = [gpu.spin(stream, gpu.HOLD_SECONDS) for stream in streams]
        waiters = [asyncio.ensure_future(stream.record()) for stream in streams]
        await asyncio.sleep(HEAD_START)
        while waiters:
            assert not any(waiter.done() for waiter in waiters)
            stops.pop()()
            await asyncio.wait_for(waiters.pop(), PATIENCE)

    sp.run(main())


@both_kinds
def test_a_decorated_function_can_be_captured_in_a_graph(gpu, kind):
    x, graph = Torch.add(Torch.full(0), 1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kind()(Torch.add)(x, 1)
    assert float(x[0]) == 1
    graph.replay()
    assert float(x[0]) == 2


@pytest.mark.filterwarnings("ignore:::numba")
@both_kinds
def test_numba_takes_the_scopes_stream(gpu, kind):
    numba_cuda = pytest.importorskip("numba.cuda")
    x = gpu.array([0])
    on_device, on_host = numba_cuda.as_cuda_array(x, sync=False), numba_cuda.pinned_array(1, "f4")
    with kind() as stream:
        on_host[0] = -1
        with gpu.held(stream):
            gpu.fill(stream, x, 1)
            on_device.copy_to_host(on_host, stream=stream.to_numba())
            time.sleep(HEAD_START)
            assert on_host[0] == -1
        stream.synchronize()
    assert on_host[0] == 1


@pytest.mark.filterwarnings("ignore:::numba")
def test_numbas_stream_keeps_ours_alive():
    pytest.importorskip("numba.cuda")
    stream = sp.Stream()
    ours, theirs = weakref.ref(stream), stream.to_numba()
    del stream
    gc.collect()
    assert ours() is not None
    theirs.synchronize()
    del theirs
    gc.collect()
    assert ours() is None


def test_explain_tells_the_rules_apart(library):
    x = library.full(0)
    assert "array's library" in sp.explain(x) and "legacy default stream" in sp.explain(x)
    with library.side_stream():
        assert "current stream of the array's library" in sp.explain(x)
        assert "adds no wait" in sp.explain(x, sp.Stream())


def test_frameworks_imported_inside_a_scope_and_a_fault_under_a_waiter():
    """Each needs a process of its own, and PyTorch is slow to import."""
    seconds = 6 * PATIENCE  # On a shared GPU the driver is slow to report a fault: see docs/compatibility.md.
    output = run_python(f"""
        import asyncio, warnings, streampol as sp
        handles = lambda: [cupy.cuda.get_current_stream().ptr, torch.cuda.current_stream().cuda_stream]
        with sp.scope() as stream:
            import cupy, torch
            warnings.simplefilter("error")
            with sp.scope():
                print(handles() == [stream.handle] * 2)
        print(*handles())

        from streampol.testing import delay
        trap = cupy.RawKernel('extern "C" __global__ void fail() {{ __trap(); }}', "fail")
        trap.compile()

        async def main():
            with sp.scope() as stream:
                delay(stream, 0.2)
                trap((1,), (1,), ())
                waiters = asyncio.gather(stream.record(), stream.record(), return_exceptions=True)
                print(*(type(error).__name__ for error in await asyncio.wait_for(waiters, {seconds})))

        sp.run(main())
    """)
    assert output.splitlines() == ["True", "0 0", "CudaError CudaError"]
