"""One input gives one result: on any run, stream, alignment or number of threads, and through a plan."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import streampol as sp

from support.arrays import Mirror, Output, reduced, upload
from support.build import run_python
from support.reference import result_dtype

ROUNDING_OPS = ["sum", "prod", "mean", "var", "norm1", "norm2", "logsumexp"]


def order_sensitive(op, dtype, count):
    values = np.random.default_rng(7).standard_normal(count)
    return (np.exp(values / 1000) if op == "prod" else values * np.exp(values[::-1])).astype(dtype)


def bits(xp, operand, op, dtype):
    return reduced(xp, operand, op, dtype).tobytes()


@pytest.mark.parametrize("op", ROUNDING_OPS)
def test_on_any_stream_and_under_load(xp, op):
    x = upload(xp, order_sensitive(op, "f4", 2**20 + 5))

    def on_a_new_stream(_):
        stream, out = sp.Stream("cpu" if xp is np else "cuda"), Output(xp, "f4")
        for _ in range(3):
            sp.reduce_into(x, out.array, op, stream=stream)
        stream.synchronize()
        return out.read().tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(on_a_new_stream, range(8))) == {bits(xp, x, op, "f4")}


@pytest.mark.parametrize("op", ROUNDING_OPS)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_at_any_alignment(xp, op, dtype):
    for count in (1001, 150_001):
        values = order_sensitive(op, dtype, count)
        copies = [np.concatenate([values[:shift], values])[shift:] for shift in (0, 1, 2, 3, 5, 8)]
        out_dtype = np.promote_types(dtype, "f4")
        assert len({bits(xp, upload(xp, copy), op, out_dtype) for copy in copies}) == 1, count


def test_with_any_number_of_host_threads():
    program = f"""
        import numpy as np, streampol as sp
        values = np.random.default_rng(7).standard_normal((1500, 2001))
        for x in (values, values.astype("f4"), values.astype("f4")[:, ::2].T):
            for op in {ROUNDING_OPS}:
                print(sp.reduce(1 + x / 1000 if op == "prod" else x, op).tobytes().hex())
    """
    outputs = {run_python(program, STREAMPOL_HOST_THREADS=count) for count in ("1", "2", "7")}
    assert [len(output.split()) for output in outputs] == [3 * len(ROUNDING_OPS)]


@pytest.mark.parametrize("op", ["sum", "var", "argmax"])
def test_a_plan_reads_what_its_input_holds_at_each_run(xp, op):
    memory = Mirror(xp, order_sensitive(op, "f4", 70_001))
    out, h_init = Output(xp, result_dtype(op, memory.base.dtype)), np.array([2.0])
    run = sp.prepare(memory[::2], out.array, op, h_init=h_init, num_items=30_000)
    assert out.is_untouched()
    h_init[0] = 1e9
    results = set()
    for place in (10, 5000, 59_998):
        memory[place] = 1000.0 * place
        run()
        results.add(out.read())
        assert out.read() == reduced(xp, memory[::2], op, out.dtype, h_init=2.0, num_items=30_000)
    assert len(results) == 3
