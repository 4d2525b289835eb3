"""The TOML reader against tomllib: both refuse a document, or both read the same values."""

import datetime
import itertools
import json
import random
import re
import struct
import subprocess
import sys

import pytest

from libsrc.config import toml_documents
from support.build import BUILD

tomllib = pytest.importorskip("tomllib")
PROGRAM = BUILD / "tests" / "libsrc" / "config" / "toml_to_json"
pytestmark = [
    pytest.mark.skipif(not PROGRAM.exists(), reason="needs a build with -Dtests=true"),
    pytest.mark.skipif(sys.version_info >= (3, 15), reason="this tomllib reads TOML 1.1"),
]

# TOML allows a leap second and the year 0, which Python's datetime cannot hold.
BEYOND_PYTHON = re.compile(rb"\d\d:\d\d:60|0000-\d\d-\d\d")


def read(documents):
    framed = b"".join(struct.pack("I", len(text)) + text for text in documents)
    output = subprocess.run([PROGRAM], input=framed, capture_output=True, check=True, timeout=120).stdout
    return [json.loads(line) for line in output.splitlines()]


def from_ours(value):
    if isinstance(value, dict):
        return {key: from_ours(item) for key, item in value.items()}
    kind, content = value
    if kind == "array":
        return [from_ours(item) for item in content]
    return kind, content if kind in ("string", "integer") else repr(tomllib.loads(f"v = {content}")["v"])


def from_theirs(value):
    if isinstance(value, dict):
        return {key: from_theirs(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_theirs(item) for item in value]
    if isinstance(value, str):
        return "string", value
    if isinstance(value, (datetime.date, datetime.time)):
        return "date or time", repr(value)
    if isinstance(value, (bool, float)):
        return "boolean" if isinstance(value, bool) else "float", repr(value)
    return "integer", max(-(2**63), min(value, 2**63 - 1))


def share_accepted(documents):
    """Checks that the two readers agree, and returns the share of documents that they accept."""
    documents = [text for text in documents if not BEYOND_PYTHON.search(text)]
    accepted = 0
    for text, ours in zip(documents, read(documents), strict=True):
        try:
            theirs = tomllib.loads(text.decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError):
            assert isinstance(ours, str), text
            assert re.match(r"doc:\d+: \S", ours), text
        else:
            assert isinstance(ours, dict), (text, ours)
            assert from_ours(ours) == from_theirs(theirs), text
            accepted += 1
    return accepted / len(documents)


@pytest.mark.parametrize("make", [toml_documents.document, toml_documents.mutated])
def test_seeded_documents(make):
    seeded = random.Random(1)
    assert 0.1 < share_accepted(make(seeded) for _ in range(6000)) < 0.9


def test_every_short_way_to_define_a_table_twice():
    paths = ["a", "a.b", "a.b.c", "b", "b.c"]
    lines = [form % path for path in paths for form in ("[%s]", "[[%s]]", "%s = 1", "%s = {}", "%s = [{}]")]
    assert (
        0.1 < share_accepted("\n".join(three).encode() for three in itertools.product(lines, repeat=3)) < 0.9
    )


def test_every_short_number():
    words = ("".join(word) for size in range(1, 5) for word in itertools.product("019_.e+-xob", repeat=size))
    assert 0.01 < share_accepted(f"k = {word}".encode() for word in words) < 0.5


def test_the_calendar_and_the_clock():
    dates = [
        f"{y}-{m:02}-{d:02}"
        for y in (1900, 2000, 2023, 2024)
        for m in range(14)
        for d in (0, 28, 29, 30, 31, 32)
    ]
    clocks = [f"{hour}:{minute}" for hour in ("00", "23", "24", "7") for minute in ("00", "59", "61")]
    times = [clock + rest for clock in clocks for rest in ("", ":59", ":61", ":00.", ":00.1", ":00Z")]
    stamps = [f"2024-01-01{joint}{time}" for joint in ("T", " ", "  ") for time in times]
    zoned = [f"2024-01-01T00:00:00-{clock}" for clock in clocks]
    assert 0.1 < share_accepted(f"k = {word}".encode() for word in dates + times + stamps + zoned) < 0.9


def test_every_ascii_character_in_every_place():
    places = [b"#%c", b'k="%c"', b"k='%c'", b'k="""%c"""', b"k='''%c'''", b'k="\\%c"', b"kk%c=1", b"k=[%c]"]
    assert 0.1 < share_accepted(b"  " + place % byte for place in places for byte in range(128)) < 0.9


def test_a_leap_second_is_a_time():
    assert read([b"k = 2016-12-31T23:59:60Z"]) == [{"k": ["date or time", "2016-12-31T23:59:60Z"]}]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_utf16_keeps_every_character(encoding, mark):
    text = "\x7e\x80\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff"
    assert read([f"{mark}k = '{text}'".encode(encoding)]) == [{"k": ["string", text]}]


def test_a_duplicate_is_found_among_many_keys():
    names = [f"k{number}" for number in range(500)]
    random.Random(2).shuffle(names)
    lines = "".join(f"{name} = 1\n" for name in names)
    expected = [f"doc:501: `{name}` was already defined on line {line}" for line, name in enumerate(names, 1)]
    assert read([f"{lines}{name} = 2".encode() for name in names]) == expected
