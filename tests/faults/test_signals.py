"""Ctrl-C during a wait."""

import pytest

INTERRUPTED_WAIT = """
    import ctypes, os, signal, threading
    import streampol as sp
    from streampol.testing import delay

    async def awaiting(event):
        await event

    sp.run(awaiting(sp.Stream().record()))  # So that the signal meets a wait, and not an import.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stream = sp.Stream()
    if stream.device == "cpu":
        gate = threading.Event()
        stream.submit(lambda: gate.wait(20))
        release = gate.set
    elif hasattr(driver := ctypes.CDLL("libcuda.so.1"), "double_hold"):
        driver.double_hold(ctypes.c_void_p(stream.handle))
        release = driver.double_release_all
    else:
        delay(stream, 3)
        release = lambda: None

    event = stream.record()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        {wait}
    except KeyboardInterrupt:
        print("interrupted", event.query())
    threading.Timer(0.05, release).start()
    {wait}
    print("finished", event.query())
"""


@pytest.mark.parametrize("wait", ["stream.synchronize()", "event.synchronize()", "sp.run(awaiting(event))"])
def test_ctrl_c_ends_the_wait_and_not_the_work(anywhere, wait):
    assert anywhere(INTERRUPTED_WAIT.format(wait=wait)) == "interrupted False\nfinished True\n"


def test_a_wait_needs_no_free_descriptor(anywhere):
    output = anywhere("""
        import contextlib, os, resource
        import streampol as sp
        from streampol.testing import delay

        delay(stream := sp.Stream(), 0.001)
        stream.record().synchronize()
        delay(stream, 0.05)
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        with contextlib.suppress(OSError):
            while True:
                os.dup(1)
        stream.synchronize()
        print(stream.query())
    """)
    assert output == "True\n"


def test_ctrl_c_while_a_dlpack_tensor_is_deleted_is_not_lost(anywhere):
    output = anywhere("""
        import ctypes, signal, time
        import numpy as np
        import streampol as sp
        from support import dlpack

        signal.signal(signal.SIGINT, signal.default_int_handler)
        dlpack.forget = ctypes.cast(ctypes.pythonapi.PyErr_SetInterrupt, dlpack.Deleter)
        x = np.ones(3)
        try:
            sp.reduce(dlpack.DLPackArray(x.ctypes.data, x, (dlpack.CPU, 0)))
            time.sleep(0.01)
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert output == "interrupted\n"


def test_ctrl_c_during_a_launch_leaves_the_arrays_held(anywhere):
    """The log's handler raises the signal from inside the library. The call must not wait for its work."""
    output = anywhere("""
        import ctypes, signal, threading, weakref
        import numpy as np
        import streampol as sp

        signal.signal(signal.SIGINT, signal.default_int_handler)
        stream, gate, x, out = sp.Stream("cpu"), threading.Event(), np.ones(3), np.zeros(1)
        stream.submit(lambda: gate.wait(20))
        alive, set_handler = weakref.ref(x), ctypes.CDLL("libstreampol.so.1").streampol_set_log_handler
        debug = 3
        set_handler(debug, ctypes.pythonapi.PyErr_SetInterrupt, None)
        try:
            sp.reduce_into(x, out, stream=stream)
        except KeyboardInterrupt:
            set_handler(0, None, None)
            print("interrupted")
        del x
        print(alive() is not None, out)
        gate.set()
        stream.synchronize()
        print(out)
    """)
    assert output == "interrupted\nTrue [0.]\n[3.]\n"
