"""`make bench-compare` leaves a repository as it was, whatever happens."""

import os
import subprocess
import sys

import pytest

from support.build import REPOSITORY


@pytest.mark.parametrize(("base", "words"), [("HEAD", "this build fails"), ("--nothing", "names no commit")])
def test_a_failure_is_named_and_leaves_no_worktree(tmp_path, base, words):
    pytest.importorskip("mesonbuild")

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True)

    (tmp_path / "meson.build").write_text("project('toy')\nerror('this build fails')\n")
    (tmp_path / "meson.options").write_text(
        "option('python', type: 'boolean')\noption('cuda', type: 'feature')\n"
    )
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "A build that fails")
    (tmp_path / "meson.build").write_text("work in progress")
    before = git("status", "--porcelain", "--ignored"), git("worktree", "list")

    command = [sys.executable, "-B", "-m", "benchmarks.calls.compare", "--", base]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(REPOSITORY)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1 and words in done.stderr
    assert (git("status", "--porcelain", "--ignored"), git("worktree", "list")) == before
    assert (tmp_path / "meson.build").read_text() == "work in progress"
