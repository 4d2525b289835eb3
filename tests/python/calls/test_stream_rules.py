"""Which stream a call runs on. Holding that stream must stop the call, and holding the others must not."""

import time

import numpy as np
import pytest
import streampol as sp

from support.producers import InterfaceArray, StreamHandle

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu


def as_torch(x):
    return pytest.importorskip("torch").from_dlpack(x)


def as_interface(x):
    return InterfaceArray(x.data.ptr, x)


def assert_runs_on(gpu, stream, not_on, /, convert=lambda x: x, **options):
    x, out = gpu.array(np.ones(1024)), gpu.array([-1])
    operands = convert(x), convert(out)
    gpu.synchronize()
    with gpu.held(*not_on):
        sp.reduce_into(*operands, **options)
        assert gpu.read(stream, out) == 1024
    gpu.synchronize()
    with gpu.held(stream):
        gpu.fill(stream, x, 2)
        sp.reduce_into(*operands, **options)
        time.sleep(0.01)
        assert gpu.peek(out) == 1024
    assert gpu.read(stream, out) == 2048


def test_the_argument_beats_cupys_stream_and_adds_no_wait(gpu):
    with gpu.side_stream() as current:
        chosen = gpu.side_stream()
        assert_runs_on(gpu, chosen, [current, sp.current_stream()], stream=chosen)


def test_the_argument_beats_pytorchs_stream_and_adds_no_wait(gpu):
    torch = pytest.importorskip("torch")
    current, chosen = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.stream(current):
        assert_runs_on(gpu, chosen, [current, sp.current_stream()], as_torch, stream=chosen)


def test_the_argument_beats_a_scope(gpu):
    scoped, chosen = gpu.side_stream(), sp.Stream("cuda")
    with sp.scope(scoped):
        assert_runs_on(gpu, chosen, [scoped], as_interface, stream=chosen)


def test_cupys_stream_beats_a_scope_and_the_policy(gpu):
    policy, scoped = sp.current_stream(), gpu.side_stream()
    with sp.scope(scoped), gpu.side_stream() as current:
        assert_runs_on(gpu, current, [scoped, policy])


def test_pytorchs_stream_beats_cupys_for_a_tensor(gpu):
    torch = pytest.importorskip("torch")
    current = torch.cuda.Stream()
    with gpu.side_stream() as cupys, torch.cuda.stream(current):
        assert_runs_on(gpu, current, [cupys, sp.current_stream()], as_torch)


def test_cupy_on_the_per_thread_default_stream(gpu):
    with cupy.cuda.Stream.ptds:
        assert_runs_on(gpu, StreamHandle(2), [sp.current_stream()])


def test_a_scope_beats_the_policy(gpu):
    policy, scoped = sp.current_stream(), gpu.side_stream()
    with sp.scope(scoped):
        assert_runs_on(gpu, scoped, [policy], as_interface)


@pytest.mark.parametrize("convert", [lambda x: x, as_torch], ids=["cupy", "torch"])
def test_a_library_on_the_legacy_stream_beats_the_policy(gpu, convert):
    x, out, bystander = gpu.array(np.zeros(1024)), gpu.array([-1]), cupy.cuda.Stream()
    operands = convert(x), convert(out)
    with gpu.held(bystander):  # It is blocking, so of all streams only the legacy one waits for it.
        gpu.fill(bystander, x, 1)
        sp.reduce_into(*operands)
        assert not sp.current_stream().query() and not sp.current_stream().record().query()
    sp.current_stream().synchronize()
    assert gpu.peek(out) == 1024


def test_the_policys_stream_is_last_and_leaves_the_legacy_stream_alone(gpu):
    x, out, bystander = gpu.array(np.ones(1024)), gpu.array([-1]), cupy.cuda.Stream()
    with gpu.held(bystander):
        sp.reduce_into(as_interface(x), as_interface(out))
        assert gpu.read(sp.current_stream(), out) == 1024


def test_the_policys_stream_stays_ordered_with_legacy_code(gpu):
    legacy, x, out = cupy.cuda.Stream.null, gpu.array(np.zeros(1024)), gpu.array([-1])
    gpu.spin(legacy)
    gpu.fill(legacy, x, 1)
    sp.reduce_into(as_interface(x), as_interface(out))
    gpu.fill(legacy, x, 7)
    assert gpu.read(legacy, out) == 1024


@pytest.mark.parametrize("handle", [0, 1, 2])
def test_the_default_streams_by_handle(gpu, handle):
    assert_runs_on(gpu, StreamHandle(handle), [gpu.side_stream()], stream=StreamHandle(handle))


def test_a_plan_picks_its_stream_at_each_run(gpu):
    x, out = gpu.array(np.zeros(1024)), gpu.array([-1])
    run = sp.prepare(x, out)
    for value, by_argument in ((1, True), (2, False)):
        stream = gpu.side_stream()
        with gpu.held(stream):
            gpu.fill(stream, x, value)
            if by_argument:
                run(stream=stream)
            else:
                with stream:
                    run()
        assert gpu.read(stream, out) == 1024 * value


@pytest.mark.parametrize("make", [cupy.cuda.Stream, sp.Stream], ids=["cupy", "streampol"])
def test_cupys_async_allocator_frees_a_result_on_the_calls_stream(gpu, make):
    stream, x = make(), gpu.array(np.ones(1024))
    gpu.synchronize()
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        result = sp.reduce(x, stream=stream)
    assert result.data.mem.stream_ref().ptr == sp.as_stream(stream).handle
    stream.synchronize()
    assert result == 1024
