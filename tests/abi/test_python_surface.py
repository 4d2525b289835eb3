"""The package's public names and signatures, and the library that it accepts."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import streampol as sp

import check
import record
import surface
from declarations import Header, build_stub
from support.build import run_python

# By release. CHANGELOG.md has the upgrade step for each.
CHANGED_ON_PURPOSE = {
    "1.0.0": {"function streampol.scope.__init__": "(self, stream=None, device=None, outer=None)"},
}


@pytest.fixture(scope="module")
def current():
    """In a process of its own, because one of the modules starts MPI."""
    pytest.importorskip("distributed")
    source = f"import runpy; runpy.run_path({surface.__file__!r}, run_name='__main__')"
    return dict(line.split(": ", 1) for line in run_python(source).splitlines())


@pytest.mark.parametrize("release", check.baselines(), ids=lambda path: path.name)
def test_every_released_name_and_signature_stands(current, release):
    released = record.read(release / "python.txt")
    assert "function streampol.reduce_into" in released
    assert list(surface.breaks(released | CHANGED_ON_PURPOSE.get(release.name, {}), current)) == []
    if check.is_same_interface(release.name, sp.__version__):
        assert list(check.additions(released, current)) == []


@pytest.mark.parametrize(
    ("new", "is_a_break"),
    [
        ("(x, op='sum', more=0, *, exact=False, new=None)", False),
        ("(x=None, op='sum', exact=False)", False),
        ("(x, op='sum')", True),
        ("(y, op='sum', *, exact=False)", True),
        ("(x, /, op='sum', *, exact=False)", True),
        ("(x, *, op='sum', exact=False)", True),
        ("(x, new=0, op='sum', *, exact=False)", True),
        ("(x, op='mean', *, exact=False)", True),
        ("(x, op, *, exact=False)", True),
        ("(x, op='sum', *, exact=False, new)", True),
        (None, True),
    ],
)
def test_which_signatures_are_a_break(new, is_a_break):
    found = surface.breaks(
        {"function f": "(x, op='sum', *, exact=False)"}, {"function f": new} if new else {}
    )
    assert any(found) == is_a_break


def test_a_pickle_names_no_private_module():
    for value in [sp.Op.SUM, sp.Policy.SINGLE, sp.Accumulator(), *(getattr(sp, name) for name in sp.__all__)]:
        assert b"streampol._" not in pickle.dumps(value), value


@pytest.mark.parametrize("kind", [sp.Event, sp.Handoff, sp.Plan])
def test_what_only_the_package_makes_has_no_constructor(kind):
    with pytest.raises(TypeError, match="comes from"):
        kind()


@pytest.mark.parametrize("node", ["STREAMPOL_1.0", "STREAMPOL_0.9"])
def test_an_older_library_is_refused_at_import(node, tmp_path):
    """One has every symbol, and the other lacks the node that the package was linked against."""
    script = Path(tmp_path, "old.map")
    script.write_text(check.SCRIPT.read_text().replace("STREAMPOL_1.0", node))
    old = build_stub(Header(check.HEADER), script, tmp_path, {"streampol_version": "return 9000;"})
    done = subprocess.run(
        [sys.executable, "-c", "import streampol"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "LD_PRELOAD": str(old)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stderr.splitlines()[-1].startswith("ImportError: libstreampol")
    assert "too old for this package" in done.stderr
