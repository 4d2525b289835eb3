"""Short, seeded libFuzzer runs. STREAMPOL_FUZZ_RUNS makes them longer."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.build import REPOSITORY

RUNS = int(os.environ.get("STREAMPOL_FUZZ_RUNS", "50000"))
FLAGS = ["-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-D_GNU_SOURCE"]


def has_libfuzzer():
    if not shutil.which("clang"):
        return False
    directory = subprocess.run(
        ["clang", "-print-resource-dir"], capture_output=True, text=True, check=True
    ).stdout
    return any(Path(directory.strip()).glob("lib/*/libclang_rt.fuzzer*.a"))


needs_libfuzzer = pytest.mark.skipif(not has_libfuzzer(), reason="needs clang with libFuzzer")


def fuzz(folder, sources, seeds, longest, flags=()):
    """Builds a target from `sources` in `folder`, and runs it from the inputs `seeds`."""
    target, corpus = folder / "target", folder / "corpus"
    objects = [folder / f"{number}.o" for number in range(len(sources))]
    clang = ["clang", *FLAGS, *flags, "-Qunused-arguments", "-I.", "-Iinclude", "-Ilibsrc"]
    for source, compiled in zip(sources, objects, strict=True):
        standard = "-std=c++17" if str(source).endswith(".cpp") else "-std=gnu11"
        subprocess.run([*clang, standard, "-c", source, "-o", compiled], cwd=REPOSITORY, check=True)
    subprocess.run([*clang, *objects, "-o", target], check=True)

    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    # libFuzzer would count this process's peak memory as its own, so the limit is on each allocation.
    limits = ["-timeout=20", "-rss_limit_mb=0", "-malloc_limit_mb=2048"]
    command = [target, "-seed=1", f"-runs={RUNS}", f"-max_len={longest}", *limits, corpus]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stderr[-5000:]
    assert f"Done {RUNS} runs" in done.stderr
