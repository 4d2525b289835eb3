"""The programs that were frozen with each release run against this library and this package.

Each uses all that its release added, so together they use everything.
"""

import os
import re
import subprocess
import sys

import pytest

import check
import record
from declarations import Header, build_stub, read_version_script, run
from support import double
from support.build import BUILD

pytestmark = [
    pytest.mark.skipif(not BUILD.is_dir(), reason="needs a build directory"),
    pytest.mark.parametrize("release", check.baselines(), ids=lambda path: path.name),
]
ON_GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def added_by(release, read):
    releases = check.baselines()
    added = set(read(release)).difference(*map(read, releases[: releases.index(release)]))
    assert added or not release.name.endswith(".0")
    return added


def run_client(command, folder, device, libraries=()):
    search = [
        *map(str, libraries),
        double.search_path() if device == "double" else os.getenv("LD_LIBRARY_PATH"),
    ]
    environment = os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, search)),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    if device == "host":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


@pytest.mark.parametrize("device", ["host", "double", ON_GPU])
def test_the_c_client_needs_no_rebuild(release, device, tmp_path):
    """It is built with the release's own header and symbols, and never sees today's."""
    script, client = release / "streampol.map", tmp_path / "client"
    released = build_stub(Header(release / "streampol.h"), script, tmp_path / "released")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Wl,-z,now"]
    run("cc", *flags, f"-I{release}", release / "client.c", released, "-ldl", "-o", client)
    used = re.findall(r"U (streampol_\w+)@(\S+)", run("nm", "--dynamic", "--with-symbol-versions", client))
    assert added_by(release, lambda each: read_version_script(each / script.name).items()) <= set(used)
    run_client([client, device], tmp_path, device, [BUILD / "libsrc"])


@pytest.mark.parametrize("device", ["host", ON_GPU])
def test_the_python_client_runs(release, device, tmp_path, monkeypatch):
    if release.name == "1.0.0":  # It asserts the default of its day.
        monkeypatch.setenv("STREAMPOL_ORDERING", "explicit")
    run_client([sys.executable, release / "client.py"], tmp_path, device)


def test_the_python_client_names_all_that_is_new(release):
    words = set(re.findall(r"\w+", (release / "client.py").read_text()))
    public = [key.split() for key in added_by(release, lambda each: record.read(each / "python.txt"))]
    names = {path.rpartition(".")[2] for kind, path in public if kind not in ("base", "member")}
    assert {name for name in names - words if not name.startswith("__")} == set()
