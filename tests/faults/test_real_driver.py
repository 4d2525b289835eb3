"""The faults that a real driver can be brought to. tests/libsrc has these and the others on the double."""

import pytest


def test_no_visible_device(with_gpu):
    output = with_gpu(
        """
        import streampol as sp
        print(sp.current_stream().device, sp.reduce(b"ab"))
        try:
            sp.Stream("cuda")
        except sp.CudaError as error:
            print(error)
        """,
        CUDA_VISIBLE_DEVICES="",
    )
    assert output.startswith("cpu 195\n")
    assert "CUDA_VISIBLE_DEVICES" in output


@pytest.mark.parametrize("restarts", [False, True])
def test_a_reset_context(with_gpu, restarts):
    output = with_gpu(f"""
        import streampol as sp
        from support import raw_gpu

        raw_gpu.check_a_sum()
        stream, sums = sp.Stream("cuda"), sp.Accumulator()
        sums.add(raw_gpu.Filled(100), stream=stream)
        event = stream.record()
        event.synchronize()
        raw_gpu.call("cuDevicePrimaryCtxReset_v2", 0)
        if {restarts}:
            raw_gpu.enter_primary_context()
        for call in (stream.synchronize, event.query, sp.current_stream().record, sp.Stream, sums.result):
            try:
                call()
            except sp.CudaError as error:
                print("cuda:0 was reset" in str(error))
        del stream, sums, event
        print(sp.reduce(b"ab"))
    """)
    assert output.split() == [*["True"] * 5, "195"]


def test_out_of_gpu_memory(with_gpu):
    """The sums would take 584 bytes each, which is more than any GPU has."""
    output = with_gpu("""
        import streampol as sp
        from support import raw_gpu

        try:
            sp.Accumulator(2**32).add(raw_gpu.Filled(100), keys=raw_gpu.Filled(100))
        except sp.CudaError as error:
            print(error)
        raw_gpu.check_a_sum()
    """)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in output


def test_a_thread_with_no_context_is_left_with_none(with_cuda):
    output = with_cuda("""
        from support import raw_gpu
        raw_gpu.check_a_sum()
        print(raw_gpu.current_context())
    """)
    assert output == "None\n"


def test_a_context_of_the_callers_own_stays_current(with_gpu):
    output = with_gpu("""
        import ctypes
        from support import raw_gpu

        own = ctypes.c_void_p()
        raw_gpu.call("cuInit", 0)
        raw_gpu.call("cuCtxCreate_v2", ctypes.byref(own), 0, 0)
        raw_gpu.check_a_sum()
        print(raw_gpu.current_context() == own.value)
    """)
    assert output == "True\n"
