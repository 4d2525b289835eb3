"""The saved form of an accumulator. The files in saved/ were written by release 1.0, and never change."""

import copy
import pickle
import struct
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import streampol as sp

from support.build import REPOSITORY
from support.exact import hard_data, spelled
from support.fuzz import fuzz, needs_libfuzzer

SAVED = Path(__file__).with_name("saved")
# For each file: the items that were added along axis 0, and their sums.
SAMPLES = {
    "format1_empty": (np.zeros(0), 0.0),
    "format1_scalar": (np.array([1e300, -2.5, 5e-324, -1e300]), -2.5),
    "format1_special": (
        np.array([[[-0.0, 1, np.inf], [np.nan, -np.inf, 1e308]], [[-0.0, -1, 1], [0, 0, 1e308]]]),
        [[-0.0, 0.0, np.inf], [np.nan, -np.inf, np.inf]],
    ),
}


def accumulated(x):
    accumulator = sp.Accumulator(x.shape[1:])
    accumulator.add(x, axis=0)
    return accumulator


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


@pytest.mark.parametrize("name", SAMPLES)
def test_format_1_is_read_and_written(name):
    (x, sums), saved = SAMPLES[name], (SAVED / f"{name}.bin").read_bytes()
    loaded = sp.Accumulator.from_bytes(saved)
    assert loaded.shape == x.shape[1:]
    assert spelled(loaded.result()) == spelled(sums)
    assert accumulated(x).to_bytes() == loaded.to_bytes() == saved


def test_a_saved_pickle_loads():
    assert pickle.loads((SAVED / "format1_scalar.pickle").read_bytes()).result() == -2.5


def test_the_bytes_are_as_documented():
    x = hard_data("f8", (50, 2))
    saved = accumulated(x).to_bytes()
    assert saved == sealed(saved[:-4])
    magic, version, ndim, extent, *words = struct.unpack("<8sIIQ146q", saved[:-4])
    assert (magic, version, ndim, extent) == (b"\x89SPACC\r\n", 1, 1, 2)
    for column, state in zip(x.T, (words[:73], words[73:]), strict=True):
        assert state[:5] == [50, 0, 0, 0, 1]
        total = sum(limb * Fraction(2) ** (32 * i - 1088) for i, limb in enumerate(state[5:]))
        assert total == sum(map(Fraction, column.tolist()))


def test_the_bytes_depend_only_on_the_items(xp):
    x, accumulator = hard_data("f4", 5000), sp.Accumulator()
    for piece in np.array_split(x[::-1].copy(), 7):
        accumulator.add(xp.asarray(piece))
    assert accumulator.to_bytes() == accumulated(x.astype("f8")).to_bytes()


def test_copies_go_on_alone():
    accumulator = accumulated(np.array([1e100, 1]))
    for other in (pickle.loads(pickle.dumps(accumulator)), copy.copy(accumulator)):
        other.add(np.array([-1e100]))
        assert (other.result(), other.result(op="mean"), accumulator.result()) == (1, 1 / 3, 1e100)


def test_every_cut_and_every_changed_byte_is_refused():
    saved = accumulated(np.ones((2, 1))).to_bytes()
    for place in range(len(saved)):
        with pytest.raises(ValueError, match="cut short"):
            sp.Accumulator.from_bytes(saved[:place])
        for bit in (1, 0x80):
            changed = bytearray(saved)
            changed[place] ^= bit
            with pytest.raises(ValueError, match="not a saved" if place < 8 else "damaged"):
                sp.Accumulator.from_bytes(changed)
    with pytest.raises(ValueError, match="too long"):
        sp.Accumulator.from_bytes(saved + b"\n")


def test_a_newer_format_and_other_objects_are_named():
    saved = sp.Accumulator().to_bytes()
    with pytest.raises(ValueError, match=r"format 2.*newer"):
        sp.Accumulator.from_bytes(sealed(saved[:8] + struct.pack("<I", 2) + saved[12:-4]))
    with pytest.raises(TypeError, match="bytes, not str"):
        sp.Accumulator.from_bytes("text")


@needs_libfuzzer
def test_no_input_breaks_the_reader(tmp_path):
    sources = [
        "tests/libsrc/ops/fuzz_bytes.c",
        "kernels/host/exact/sums.cpp",
        "libsrc/base/checksum.c",
        "libsrc/base/error.c",
        "libsrc/backend/deferred.c",
        "libsrc/backend/host/states.c",
        *REPOSITORY.glob("libsrc/ops/accumulator/*.c"),
    ]
    # The reader needs no stream and no planner, so the rest of the library is left out.
    flags = ["-DSP_TARGET=portable", "-fno-pie", "-no-pie", "-Wl,--unresolved-symbols=ignore-all"]
    fuzz(tmp_path, sources, [path.read_bytes() for path in SAVED.glob("*.bin")], 4096, flags)
