"""Each way to install the package and the library, used from outside the checkout."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.build import REPOSITORY

pytest.importorskip("mesonpy")
pytest.importorskip("build.env")

DOWNSTREAM = REPOSITORY / "examples" / "downstream"
# The quickest build, since packaging is the subject.
QUICK = [f"-Csetup-args=-D{option}" for option in ("cuda=disabled", "host_simd=false", "buildtype=plain")]
BUILD = [sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check"]
MESON = [sys.executable, "-m", "mesonbuild.mesonmain"]
PIP = [sys.executable, "-m", "pip"]

needs_git = pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="needs a git checkout")


def run(*command, cwd, status=0, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    inherited["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{inherited['PATH']}"
    done = subprocess.run(
        command, cwd=cwd, env=inherited | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def install(folder):
    """Installs the folder's wheel in a bare environment, `folder/env`, and gives the package's folder."""
    (wheel,) = folder.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    run(
        *PIP,
        "--python",
        "env/bin/python",
        "install",
        "--no-deps",
        "--no-index",
        "--no-compile",
        wheel,
        cwd=folder,
    )
    # cffi's back end is all that the package needs.
    (site,) = folder.glob("env/lib/python*/site-packages")
    backend = Path(importlib.util.find_spec("_cffi_backend").origin)
    (site / backend.name).symlink_to(backend)
    return site / "streampol"


def library_that_reduces(folder, **environment):
    """Runs a reduction in `folder/env`, and gives the one copy of the library that the process has loaded."""
    script = "import streampol; print(streampol.reduce(b'ab').tolist(), open('/proc/self/maps').read())"
    total, maps = run("env/bin/python", "-c", script, cwd=folder, **environment).split(" ", 1)
    assert total == "195"
    (library,) = {line.split()[-1] for line in maps.splitlines() if "libstreampol" in line}
    return Path(library)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the wheel and its build."""
    folder = tmp_path_factory.mktemp("wheel")
    places = [f"-Cbuild-dir={folder}/build", f"-Csetup-args=--prefix={folder}/usr", "--outdir", folder]
    run(*BUILD, "--wheel", *QUICK, *places, REPOSITORY, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def package(built):
    return install(built)


@pytest.fixture(scope="module")
def system(built):
    """The variables that find what `meson install` has installed."""
    root = built / "usr"
    run(*MESON, "install", "-C", "build", "--tags=runtime,devel", cwd=built)
    (description,) = root.rglob("streampol.pc")
    libraries = description.parent.parent
    assert (libraries / "libstreampol.so.1").resolve().name.startswith("libstreampol.so.1.")
    return {
        "PKG_CONFIG_PATH": str(description.parent),
        "CMAKE_PREFIX_PATH": str(root),
        "LD_LIBRARY_PATH": str(libraries),
    }


@pytest.fixture(params=["package", "system"])
def installation(request, built):
    found = request.getfixturevalue(request.param)
    if request.param == "system":
        return found
    folders = run("env/bin/streampol", "config", "--pkgconfigdir", "--cmakedir", cwd=built).splitlines()
    return dict(zip(("PKG_CONFIG_PATH", "streampol_DIR"), folders, strict=True))


def test_the_wheel_is_whole(built):
    (wheel,) = built.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        # Python 3.15 puts the platform in a module's name.
        names = [re.sub(r"abi3-.*", "abi3.so", name) for name in archive.namelist()]
        packed = {name for name in names if ".dist-info/" not in name and name[-1] != "/"}
    sources = REPOSITORY / "bindings" / "python"
    python = {str(path.relative_to(sources)) for path in sources.glob("streampol/**/*.py")}
    others = [
        "_ffi.abi3.so",
        "_ffi.pyi",
        "_native.pyi",
        "_native.abi3.so",
        "py.typed",
        "libstreampol.so.1",
        "cmake/streampolConfig.cmake",
        "cmake/streampolConfigVersion.cmake",
        "compute/_prelude.cuh",
        "include/streampol.h",
        "pkgconfig/streampol.pc",
    ]
    assert packed == python | {f"streampol/{name}" for name in others}


def test_the_wheel_passes_abi3audit_and_auditwheel(built, tmp_path):
    pytest.importorskip("abi3audit")
    pytest.importorskip("auditwheel")
    (wheel,) = built.glob("*.whl")
    run(REPOSITORY / "packaging" / "finish_wheel", wheel, tmp_path, "auto", cwd=tmp_path)
    (finished,) = tmp_path.glob("*.whl")
    assert "-cp310-abi3-manylinux" in finished.name
    package = install(tmp_path)
    assert package / "libstreampol.so.1" == library_that_reduces(tmp_path)
    assert sorted(each.name for each in package.glob("_*.so")) == ["_ffi.abi3.so", "_native.abi3.so"]


def test_the_installed_wheel_serves_python_and_c(built, package, tmp_path):
    assert library_that_reduces(built) == package / "libstreampol.so.1"
    flags = run("env/bin/streampol", "config", "--cflags", "--libs", cwd=built)
    run("cc", DOWNSTREAM / "mean.c", *shlex.split(flags), "-o", "mean", cwd=tmp_path)
    assert run("./mean", cwd=tmp_path) == "42\n"


@needs_git
@pytest.mark.parametrize("source", ["sdist", "git URL"])
def test_what_is_committed_installs(source, tmp_path):
    given = f"git+{REPOSITORY.as_uri()}"
    if source == "sdist":
        run(*BUILD, "--sdist", *QUICK, "--outdir", tmp_path, REPOSITORY, cwd=tmp_path)
        (given,) = tmp_path.glob("*.tar.gz")
    run(
        *PIP,
        "wheel",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
        "--no-cache-dir",
        *QUICK,
        given,
        cwd=tmp_path,
    )
    assert install(tmp_path) / "libstreampol.so.1" == library_that_reduces(tmp_path)


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="no pkg-config")
@pytest.mark.parametrize("tool", ["cc", "meson", "cmake"])
def test_a_downstream_project_builds_and_runs(installation, tool, tmp_path):
    if not shutil.which(tool, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"):
        pytest.skip(f"no {tool}")
    commands = {
        "cc": 'cc "$0/mean.c" $(pkg-config --cflags --libs streampol) -o mean',
        "meson": 'meson setup . "$0" && meson compile',
        "cmake": 'cmake "$0" && cmake --build .',
    }
    run("sh", "-c", commands[tool], DOWNSTREAM, cwd=tmp_path, **installation)
    assert run("./mean", cwd=tmp_path, **installation) == "42\n"


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="no pkg-config")
def test_a_package_on_the_systems_library(system, tmp_path):
    options = ["-Csetup-args=-Dsystem_library=true", "-Csetup-args=-Dbuildtype=plain"]
    run(*BUILD, "--wheel", *options, "--outdir", tmp_path, REPOSITORY, cwd=tmp_path, **system)
    assert not list(install(tmp_path).glob("libstreampol*"))
    library = Path(system["LD_LIBRARY_PATH"], "libstreampol.so.1").resolve()
    assert library_that_reduces(tmp_path, **system) == library
    info = json.loads(run("env/bin/streampol", "info", "--json", cwd=tmp_path, **system))
    assert info["library"] == str(library)
    assert "pkg-config" in run("env/bin/streampol", "config", "--libs", cwd=tmp_path, status=1, **system)
