"""Runs the examples of the README and the docs, and follows their links.

A page's `python` blocks run in order, as one script. A `c` block with a `main` is a program. A comment
`prints: TEXT` is a line that the output must have. A fragment that cannot run is fenced as `py`.
"""

import ast
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
import streampol as sp

from support.build import BUILD, REPOSITORY

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
GPU_MODULES = {"cuda", "cupy", "cupyx", "numba"}
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


class Block(NamedTuple):
    line: int
    source: str


def name_of(page):
    return str(page.relative_to(REPOSITORY))


def blocks_of(page, language):
    text = page.read_text()
    fences = (fence for fence in FENCE.finditer(text) if fence[1] == language)
    return [Block(text.count("\n", 0, fence.start(2)) + 1, fence[2]) for fence in fences]


def run(*command, cwd):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_output(source, output):
    lines = iter(output.splitlines())
    for expected in re.findall(r"(?:#|/\*) prints: (.*?)(?: \*/)?$", source, re.MULTILINE):
        assert expected in lines, f"the output lacks {expected!r}, or has it out of turn:\n{output}"


class Usage(ast.NodeVisitor):
    """The packages that a block imports, and the names that it binds and reads."""

    def __init__(self, source):
        self.packages, self.bound, self.read = set(), set(), set()
        self.visit(ast.parse(source))
        self.needs_gpu = bool(self.packages & GPU_MODULES or re.search(r"""["']cuda(:\d+)?["']""", source))

    def visit_Import(self, node):
        self.packages |= {alias.name.split(".")[0] for alias in node.names}
        self.bound |= {alias.asname or alias.name.split(".")[0] for alias in node.names}

    def visit_ImportFrom(self, node):
        self.packages.add(node.module.split(".")[0])
        self.bound |= {alias.asname or alias.name for alias in node.names}

    def visit_Name(self, node):
        (self.read if isinstance(node.ctx, ast.Load) else self.bound).add(node.id)

    def visit_arg(self, node):
        self.bound.add(node.arg)

    def visit_FunctionDef(self, node):
        self.bound.add(node.name)
        self.generic_visit(node)

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef


def runnable(blocks, with_gpu):
    """Those whose packages are here, and that read no name which only a skipped block has bound."""
    chosen, defined, skipped = [], set(), set()
    for block in blocks:
        usage = Usage(block.source)
        if (
            (with_gpu or not usage.needs_gpu)
            and all(map(importlib.util.find_spec, usage.packages))
            and not (usage.read - usage.bound) & (skipped - defined)
        ):
            chosen.append(block)
            defined |= usage.bound
        else:
            skipped |= usage.bound
    return chosen


@pytest.mark.parametrize("device", ["host", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page, "python")], ids=name_of)
def test_python_examples(page, device, tmp_path):
    script = ""
    for block in runnable(blocks_of(page, "python"), device == "gpu"):
        # A traceback then has the page's line numbers.
        script += "\n" * (block.line - 1 - script.count("\n")) + block.source
    if not script:
        pytest.skip("no example on this page can run here")
    (tmp_path / "example.py").write_text(script)
    check_output(script, run(sys.executable, "example.py", cwd=tmp_path))


def c_programs(cuda):
    return [
        pytest.param(block.source, id=f"{name_of(page)}:{block.line}")
        for page in PAGES
        for block in blocks_of(page, "c")
        if "int main(" in block.source and ("#include <cuda" in block.source) == cuda
    ]


def build_program(compiler, source, folder):
    if not BUILD.is_dir():
        pytest.skip("needs a build directory")
    (folder / "example.c").write_text(source)
    library = [f"-I{REPOSITORY}/include", f"-L{BUILD}/libsrc", "-lstreampol", "-lm"]
    run(*compiler, "example.c", *library, "-Xlinker", f"-rpath={BUILD}/libsrc", "-o", "example", cwd=folder)


@pytest.mark.parametrize("source", c_programs(cuda=False))
def test_c_examples(source, tmp_path):
    build_program(["cc", "-std=c99", "-Wall", "-Wextra", "-Werror"], source, tmp_path)
    check_output(source, run("./example", cwd=tmp_path))


@pytest.fixture(params=c_programs(cuda=True))
def cuda_example(request, tmp_path):
    if not NVCC:
        pytest.skip("needs nvcc")
    build_program([NVCC, "-Xcompiler=-Wall,-Werror"], request.param, tmp_path)
    return request.param


def test_cuda_examples_build(cuda_example, tmp_path):
    assert os.access(tmp_path / "example", os.X_OK)


@pytest.mark.gpu
def test_cuda_examples(cuda_example, tmp_path):
    check_output(cuda_example, run("./example", cwd=tmp_path))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_name_exists(page):
    """Also in prose, and in the examples that cannot run here."""
    text = page.read_text()
    modules = {name for name in re.findall(r"\bsp\.(\w+)", text) if not hasattr(sp, name)}
    assert [name for name in modules if not importlib.util.find_spec(f"streampol.{name}")] == []
    header = (REPOSITORY / "include" / "streampol.h").read_text()
    assert [name for name in re.findall(r"\bstreampol_\w+", text) if name not in header] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_reference_has_every_public_name() -> None:
    """It lists those of the top module by hand, to group them by topic."""
    page = (REPOSITORY / "docs" / "reference" / "python-api.rst").read_text()
    listed = re.findall(r"^\.\. auto(?:function|class|exception):: (\w+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(sp.__all__)
