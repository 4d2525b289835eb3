"""The disk cache under many processes, and where it cannot be used. test_cache.c has its rules."""

import concurrent.futures
import os

import pytest

from support.build import run_python

PRELUDE = """
import os, random
from streampol._ffi import ffi, lib

def of(data):
    return ffi.from_buffer(data), len(data)

def store(key, entry):
    assert lib.streampol_cache_store(of(key), of(entry)) == 0

def load(key):
    room, size = ffi.new("char[]", 2**20), ffi.new("size_t *")
    assert lib.streampol_cache_load(of(key), room, len(room), size) == 0
    return ffi.buffer(room, size[0])[:]
"""


def test_processes_never_see_part_of_an_entry_and_keep_to_the_bound(tmp_path):
    source = """
found = 0
for _ in range(300):
    number = random.randrange(12)
    entry = bytes([number]) * (100_000 + 9_000 * number)
    seen = load(b"key %d" % number)
    assert seen in (b"", entry)
    found += bool(seen)
    store(b"key %d" % number, entry)
print(found)
"""
    settings = {"STREAMPOL_CACHE_DIR": str(tmp_path), "STREAMPOL_CACHE_MB": "1"}
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: int(run_python(PRELUDE + source, **settings)), range(4)))
    assert all(0 < each < 300 for each in found)
    assert 0 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2**20


@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME"])
def test_the_usual_places(tmp_path, variable):
    settings = {"STREAMPOL_CACHE_DIR": "", "XDG_CACHE_HOME": "", variable: str(tmp_path)}
    run_python(PRELUDE + "store(b'key', b'entry'); assert load(b'key') == b'entry'", **settings)
    folder = tmp_path / (".cache/streampol" if variable == "HOME" else "streampol")
    assert len(os.listdir(folder)) == 1


@pytest.mark.parametrize("home", ["/proc/version", "/sys", ""])
def test_a_home_that_cannot_be_written_only_loses_the_cache(home):
    settings = {"STREAMPOL_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": home}
    run_python(PRELUDE + "store(b'key', b'entry'); assert load(b'key') == b''", **settings)


def test_a_full_disk_leaves_no_file(tmp_path):
    source = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
store(b"key", bytes(5000))
assert load(b"key") == b""
"""
    run_python(PRELUDE + source, STREAMPOL_CACHE_DIR=str(tmp_path))
    assert not os.listdir(tmp_path)
