"""An error of queued work that nobody has collected is printed when Python exits."""

import pytest

START = """
    import sys, threading
    import numpy as np
    import streampol as sp
    from streampol.testing import delay

    sys.stderr = sys.stdout
    stream = sp.current_stream()
    arrays = []

    def queue_offsets(value):
        from support.producers import InterfaceArray

        likes = [np.ones(4), np.empty(1), np.array([0, value])]
        if stream.device == "cpu":
            arrays.extend(likes)
        elif {on_double}:
            import support.double

            double = support.double.load()
            if value > 4:
                double.spoil_offset(1, value)
            arrays.extend(InterfaceArray(double.allocate(0, 32, False), like) for like in likes)
        else:
            import cupy

            arrays.extend(map(cupy.asarray, likes))
        sp.reduce_into(arrays[-3], arrays[-2], offsets=arrays[-1], stream=stream)
"""


@pytest.fixture
def output_of(anywhere, request):
    start = START.format(on_double=request.node.callspec.params["anywhere"] == "double")
    return lambda rest: anywhere(start + rest).splitlines()


def test_those_of_ended_threads_and_tasks_are_printed_too(output_of):
    lines = output_of("""
    async def request():
        queue_offsets(6)

    (thread := threading.Thread(target=queue_offsets, args=(5,))).start()
    thread.join()
    sp.run(request())
    queue_offsets(7)
    """)
    assert len(lines) == 3
    for line, value in zip(lines, (5, 6, 7), strict=True):
        assert "DeferredError was never raised" in line and f"offsets[1] is {value}" in line


def test_one_that_was_raised_is_not(output_of):
    assert output_of("""
    queue_offsets(5)
    try:
        stream.synchronize()
    except sp.DeferredError:
        print("raised")
    """) == ["raised"]


def test_exit_waits_for_the_call_but_not_for_the_work_behind_it(output_of):
    (line,) = output_of("""
    queue_offsets(4)  # Loading a kernel may wait for the GPU.
    stream.synchronize()
    delay(stream, 0.3)
    queue_offsets(5)
    if stream.device == "cpu":
        for _ in range(2):
            delay(stream, 59)
    """)
    assert "offsets[1] is 5" in line
