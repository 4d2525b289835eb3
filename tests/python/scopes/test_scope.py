"""`scope` and `ptds` in `with` blocks."""

import numpy as np
import pytest
import streampol as sp
from streampol.testing import delay

from support.build import run_python
from support.races import HostRace, on_new_thread

both_kinds = pytest.mark.parametrize("kind", [sp.scope, sp.ptds])


def test_a_plain_scope_has_the_policys_stream():
    policy = sp.current_stream()
    with sp.scope() as stream:
        assert stream == policy == sp.current_stream()


def test_scopes_nest_and_restore():
    first, second = sp.Stream(), sp.Stream()
    with sp.scope(first) as outer:
        with sp.scope() as nested, sp.scope(second) as inner, sp.scope() as innermost:
            assert (outer, nested, inner, innermost) == (first, first, second, second)
            assert sp.current_stream() == second
        assert sp.current_stream() == first


@both_kinds
def test_an_exception_passes_through_and_restores(kind):
    with sp.scope(sp.Stream()) as outer:
        with pytest.raises(KeyError), sp.scope(sp.Stream()), kind(), kind():
            raise KeyError
        assert sp.current_stream() == outer


def test_one_object_may_be_entered_again():
    again, other = sp.scope(sp.Stream()), sp.Stream()
    with again as stream, sp.scope(other):
        with again:
            assert sp.current_stream() == stream
        assert sp.current_stream() == other


def test_a_scope_stays_in_its_thread():
    with sp.scope(sp.Stream()) as stream:
        assert on_new_thread(sp.current_stream) != stream


@both_kinds
def test_threads_do_not_wait_for_each_other(race, kind):
    def read():
        with kind() as stream:
            race.read(stream)

    with kind() as stream:
        race.write(stream)
        on_new_thread(read)
    race.judge(is_ordered=False)


@pytest.mark.parametrize("outer", ["order", "ignore"])
@pytest.mark.parametrize("kind", [sp.ptds, lambda outer: sp.scope(sp.Stream(), outer=outer)])
@pytest.mark.usefixtures("explicit")
class TestOuter:
    def test_on_entry(self, race, kind, outer):
        with sp.scope(sp.Stream()) as callers:
            race.write(callers)
            with kind(outer) as stream:
                race.read(stream)
        race.judge(is_ordered=outer == "order")

    def test_on_exit(self, race, kind, outer):
        with sp.scope(sp.Stream()) as callers:
            with pytest.raises(KeyError), kind(outer) as stream:
                race.write(stream)
                raise KeyError
            race.read(callers)
        race.judge(is_ordered=outer == "order")


def test_respect_stays_on_the_callers_stream_if_there_is_one():
    callers, given = sp.Stream(), sp.Stream()
    with sp.scope(callers), sp.scope(given, outer="respect") as first, sp.ptds("respect") as second:
        assert first == second == sp.current_stream() == callers
    with sp.scope(given, outer="respect") as stream:
        assert stream == given


@pytest.mark.usefixtures("explicit")
def test_scopes_on_given_streams_overlap(race):
    with sp.scope(sp.Stream()) as stream:
        race.write(stream)
    with sp.scope(sp.Stream()) as stream:
        race.read(stream)
    race.judge(is_ordered=False)


@pytest.mark.usefixtures("explicit")
def test_ptds_comes_after_the_threads_work_on_the_policys_stream(race):
    race.write(sp.current_stream())
    with sp.ptds() as stream:
        race.read(stream)
    race.judge(is_ordered=True)


@pytest.mark.usefixtures("explicit")
def test_the_policys_stream_comes_after_the_threads_work_under_ptds(race):
    with sp.ptds() as stream:
        race.write(stream)
    race.read(sp.current_stream())
    race.judge(is_ordered=True)


def test_a_host_call_waits_for_the_scopes_host_stream():
    x, stream = np.zeros(4), sp.Stream("cpu")
    with sp.scope(stream):
        delay(stream, 0.05)
        stream.submit(lambda: x.fill(2))
        assert sp.reduce(x) == 8


def test_a_host_scope_can_be_named_anywhere():
    race = HostRace()
    with sp.scope(sp.Stream("cpu")) as callers, sp.scope(device="cpu") as stream:
        race.write(callers)
        race.read(sp.current_stream("cpu"))
    assert stream == callers
    race.judge(is_ordered=True)


def test_with_no_gpu_both_kinds_use_the_threads_host_stream():
    output = run_python(
        """
        import streampol as sp
        with sp.scope() as first: pass
        with sp.ptds() as second: pass
        print(first.device, first == second == sp.current_stream())
        """,
        CUDA_VISIBLE_DEVICES="",
    )
    assert output == "cpu True\n"


def generator_with_a_block(scope):
    with scope:
        yield


def test_blocks_on_one_stream_may_end_out_of_turn():
    first, second = generator_with_a_block(sp.scope(sp.Stream())), generator_with_a_block(sp.scope())
    next(first), next(second)
    stream = sp.current_stream()
    next(first, None)
    assert sp.current_stream() == stream
    next(second, None)
    assert sp.current_stream() != stream


def test_blocks_on_two_streams_that_end_out_of_turn_are_an_error():
    generator = generator_with_a_block(sp.scope(sp.Stream()))
    next(generator)
    with sp.scope(sp.Stream()) as stream:
        with pytest.raises(RuntimeError, match="decorate the generator"):
            next(generator)
        assert sp.current_stream() == stream


def test_a_block_cannot_end_on_another_thread():
    with (scope := sp.scope()), pytest.raises(RuntimeError, match="not open in this thread"):
        on_new_thread(lambda: scope.__exit__(None, None, None))


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: sp.scope(outer="after"), ValueError, "order, respect, ignore"),
        (lambda: sp.ptds(outer=None), TypeError, "outer must be a string"),
        (lambda: sp.scope(7), TypeError, "integer"),
        (lambda: sp.scope(object()), TypeError, "__cuda_stream__"),
        (lambda: sp.scope(device="tpu"), ValueError, "tpu"),
        (lambda: sp.scope(device=63).__enter__(), (ValueError, sp.CudaError), "(?i)cuda"),
        (lambda: sp.scope(sp.Stream("cpu"), device=0).__enter__(), (ValueError, sp.CudaError), "(?i)cuda"),
        (lambda: sp.scope(lambda: 0), TypeError, r"@scope\(\)"),
        (lambda: sp.ptds(lambda: 0), TypeError, r"@ptds\(\)"),
        (lambda: sp.scope()(int), TypeError, "decorate its methods"),
        (lambda: sp.scope()(3), TypeError, "not int"),
        (lambda: sp.register_framework(sp.Framework), TypeError, "instance of streampol.Framework"),
        (lambda: sp.Stream("cpu").to_numba(), TypeError, "host stream"),
    ],
)
def test_bad_arguments_are_named(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_decorating_touches_no_gpu_and_starts_nothing():
    output = run_python("""
        import os, streampol as sp
        sp.scope()(print), sp.ptds("ignore")(print), sp.scope(device="cuda")(print), sp.scope(device=1)(print)
        print(len(os.listdir("/proc/self/task")), "libcuda" in open("/proc/self/maps").read())
    """)
    assert output == "1 False\n"
