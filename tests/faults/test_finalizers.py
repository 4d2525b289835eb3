"""Our objects still work in the `__del__` and `finally` of whatever is collected along with them."""

import pytest

# glibc then spoils memory as it is freed, so that a use after that shows.
SPOIL = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}

SERVICE = """
import ctypes, gc
import numpy as np
import streampol as sp

x, out = np.ones(10), np.zeros(1)
signature = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_double)] * 3)
add = signature(lambda a, b, total: total.__setitem__(0, a[0] + b[0]))

class Service:
    def __del__(self):
        print({use})

kept = {make}
service = Service()  # Made later, and so finalized later.
service.kept, service.cycle = kept, service
del kept
"""
USES = {
    "stream": ("sp.Stream()", "self.kept.synchronize() or self.kept.query()", "True"),
    "event": ("sp.Stream().record()", "self.kept.synchronize() or self.kept.query()", "True"),
    "plan": ("sp.prepare(x, out); kept(); out[0] = 0", "self.kept() or out[0]", "10.0"),
    "accumulator": ("sp.Accumulator(device='cpu'); kept.add(x)", "float(self.kept.result())", "10.0"),
    "custom op": ("sp.CustomOp(dtype='f8', host=add)", "sp.reduce(x, self.kept, h_init=0)", "10.0"),
}


@pytest.mark.parametrize("name", USES)
def test_in_a_cycle(anywhere, name):
    make, use, expected = USES[name]
    source = SERVICE.format(make=make, use=use) + "del service; gc.collect(); print('end')"
    assert anywhere(source, **SPOIL).split() == [expected, "end"]


def test_in_a_global_at_exit(anywhere):
    output = anywhere(
        """
        import streampol as sp

        stream = sp.Stream()

        class Service:
            def __del__(self):
                stream.synchronize()
                print(stream.query())

        class Application:
            service = Service()
        """,
        **SPOIL,
    )
    assert output == "True\n"


def test_at_exit_while_the_modules_are_held(anywhere):
    """Python then wipes each module's globals, ours too, before its last collection."""
    output = anywhere(
        """
        import os, sys
        import numpy as np
        import streampol as sp

        class Service:
            def __del__(self, write=os.write):
                self.plan()
                write(1, b"%r" % self.out.item())

        service = Service()
        out = np.zeros(1)
        plan = sp.prepare(np.ones(10), out)
        plan()
        out[0] = 0
        service.plan, service.out, service.cycle = plan, out, service
        service = [[[service]]]  # Found later, and so finalized later.
        os.modules_before = dict(sys.modules)
        """,
        **SPOIL,
    )
    assert output == "10.0"


def test_an_abandoned_generator_ends_cleanly(anywhere):
    output = anywhere(
        """
        import gc
        import streampol as sp

        before = sp.current_stream()

        @sp.scope(sp.Stream())
        def steps():
            try:
                yield
            finally:
                print("closed")

        gc.disable()
        cycle = [steps()]
        cycle.append(cycle)
        gc.collect(0)  # From the middle generation it is finalized after what its first step makes.
        next(cycle[0])
        del cycle
        gc.collect()
        print(sp.current_stream() == before)
        """,
        **SPOIL,
    )
    assert output.split() == ["closed", "True"]
