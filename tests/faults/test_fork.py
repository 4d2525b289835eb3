"""CUDA and the host in a forked child."""


def test_a_fork_before_the_first_use_leaves_cuda_to_both(with_cuda):
    output = with_cuda("""
        import os, sys
        import streampol as sp
        assert sp.reduce(b"ab") == 195
        from support.raw_gpu import check_a_sum
        if os.fork() == 0:
            check_a_sum()
            sys.exit()
        check_a_sum()
        print(os.wait()[1])
    """)
    assert output == "0\n"


def test_after_it_the_child_has_the_host_and_a_clear_error(with_cuda):
    output = with_cuda("""
        import os, sys
        import streampol as sp
        from streampol.testing import delay
        from support.raw_gpu import Filled, check_a_sum

        stream, x, out = sp.Stream("cuda"), Filled(100), Filled(1, "<u8")
        delay(stream, 0.1)
        sp.reduce_into(x, out, stream=stream)
        event = stream.record()
        if os.fork() == 0:
            with sp.scope() as own:
                print(own.device, sp.reduce(b"ab"))
            calls = [lambda: sp.reduce_into(x, out), lambda: sp.Stream("cuda")]
            for call in (stream.synchronize, event.synchronize, *calls):
                try:
                    call()
                except sp.CudaError as error:
                    print("fork" in str(error))
            sys.exit()
        status = os.wait()[1]
        check_a_sum()
        print(status)
    """)
    assert output.splitlines() == ["cpu 195", *["True"] * 4, "0"]


def test_a_fork_while_another_thread_registers_a_framework(anywhere):
    output = anywhere("""
        import os, signal, threading
        import streampol as sp

        inside, forked = threading.Event(), threading.Event()

        class Library(sp.Framework):
            get_stream = set_stream = None

        class SlowToCompare(Library):
            def __eq__(self, other):
                if threading.current_thread() is registrar:
                    inside.set()
                    forked.wait()
                return False

        registrar = threading.Thread(target=sp.register_framework, args=[SlowToCompare()])
        sp.register_framework(Library())
        registrar.start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            sp.register_framework(Library())
            os._exit(0)
        forked.set()
        print(os.wait()[1])
    """)
    assert output == "0\n"


def test_an_accumulator_with_queued_work_refuses_in_the_child(anywhere):
    output = anywhere("""
        import os, pickle, signal, threading
        import streampol as sp

        busy, idle = sp.Accumulator(), sp.Accumulator()
        stream, forked = sp.Stream("cpu"), threading.Event()
        idle.add(b"a", stream=stream)
        stream.synchronize()
        stream.submit(forked.wait)
        busy.add(b"b", stream=stream)
        if os.fork() == 0:
            signal.alarm(20)
            calls = [lambda: busy.add(b"c"), lambda: busy.merge(idle), lambda: idle.merge(busy)]
            for call in (busy.result, lambda: pickle.dumps(busy), *calls):
                try:
                    call()
                except RuntimeError as error:
                    print("forked" in str(error))
            del busy
            print(idle.result(), flush=True)
            os._exit(0)
        forked.set()
        print(os.wait()[1], busy.result())
    """)
    assert output.splitlines() == [*["True"] * 5, "97.0", "0 98.0"]
