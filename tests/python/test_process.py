"""Import, fork and exit, each in a fresh interpreter."""

import pytest

from support.build import run_python


def test_importing_starts_nothing_and_loads_nothing():
    output = run_python("""
        import os, sys
        import streampol
        print(len(os.listdir("/proc/self/task")), "libcuda" in open("/proc/self/maps").read())
        print(sorted({"numpy", "torch", "cupy", "jax", "numba", "pycparser", "asyncio"} & set(sys.modules)))
    """)
    assert output.splitlines() == ["1 False", "[]"]


def test_only_what_is_listed_is_public():
    output = run_python("""
        import streampol
        print(sorted(name for name in set(dir(streampol)) ^ set(streampol.__all__) if name[0] != "_"))
    """)
    assert output == "[]\n"


def test_without_numpy_a_result_is_a_memoryview():
    output = run_python("""
        import array, sys
        sys.modules["numpy"] = None
        import streampol as sp
        total = sp.reduce(array.array("h", [30000, 30000]))
        mean = sp.reduce(b"ab", "mean", keepdims=True)
        print(type(total).__name__, total.format, total.tolist(), mean.tolist())
    """)
    assert output == "memoryview q 60000 [97.5]\n"


def test_queued_work_and_callbacks_finish_before_exit():
    output = run_python("""
        import array, time
        import streampol as sp
        stream, out = sp.Stream("cpu"), array.array("Q", [0])
        stream.submit(lambda: time.sleep(0.1))
        sp.reduce_into(b"\\1" * 2**24, out, stream=stream)
        stream.submit(lambda: print(out[0]))
        stream.record().add_done_callback(lambda _: stream.submit(lambda: print("chained")))
    """)
    assert output.split() == [str(2**24), "chained"]


@pytest.mark.parametrize("registered", ["before", "after"])
def test_an_exit_handler_may_queue_work(registered):
    output = run_python(f"""
        import atexit, time
        def handler():
            import streampol as sp
            sp.Stream("cpu").submit(lambda: (time.sleep(0.05), print("ran")))
        if {registered == "before"}:
            atexit.register(handler)
        import streampol
        if {registered == "after"}:
            atexit.register(handler)
    """)
    assert output == "ran\n"


def test_a_forked_child_has_its_own_helper_and_none_of_the_parents_work():
    output = run_python("""
        import os, sys, threading
        import streampol as sp
        gate, stream = threading.Event(), sp.Stream("cpu")
        stream.submit(gate.wait)
        stream.record().add_done_callback(lambda _: print("parent"))
        if os.fork() == 0:
            sp.current_stream("cpu").record().add_done_callback(lambda _: print("child", sp.reduce(b"ab")))
            sys.exit()
        print(os.wait()[1], flush=True)
        gate.set()
    """)
    assert output.splitlines() == ["child 195", "0", "parent"]
