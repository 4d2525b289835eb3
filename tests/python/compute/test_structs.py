"""Struct values on the host."""

import ctypes

import numpy as np
import pytest
from streampol.compute import gpu_struct, types


@gpu_struct
class Sample:
    flag: np.uint8
    weight: np.float64


Tagged = gpu_struct({"tag": np.int16, "sample": Sample, "place": {"x": np.float32, "y": "f4"}}, "Tagged")


def test_the_layout_is_that_of_c():
    class CSample(ctypes.Structure):
        _fields_ = (("flag", ctypes.c_uint8), ("weight", ctypes.c_double))

    assert Sample.dtype == np.dtype(CSample) == gpu_struct(np.dtype([("flag", "u1"), ("weight", "f8")])).dtype
    assert types.struct({"flag": types.uint8, "weight": types.float64}) == Sample.dtype
    assert [Tagged.dtype.fields[name][1] for name in Tagged.dtype.names] == [0, 8, 24]


def test_each_way_to_make_a_value():
    values = [
        Tagged(1, Sample(2, 3), (4, 5)),
        Tagged(1, place={"y": 5, "x": 4}, sample=(2, 3)),
        Tagged({"tag": 1, "sample": {"flag": 2, "weight": 3}, "place": (4, 5)}),
    ]
    assert [np.asarray(value).tolist() for value in values] == [(1, (2, 3), (4, 5))] * 3
    assert values[0].sample.weight.dtype == "f8"
    assert repr(values[0].sample) == "Sample(flag=2, weight=3.0)"


@pytest.mark.parametrize("make", [lambda: Sample(1), lambda: Sample(1, 2, 3), lambda: Sample(1, flag=2)])
def test_every_field_needs_one_value(make):
    with pytest.raises(TypeError, match="one value for each of flag, weight"):
        make()


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"two words": np.int8}, ValueError, "identifier"),
        ({}, ValueError, "no fields"),
        ({"row": ("f4", 3)}, TypeError, "numbers or structs"),
        ({"name": "U4"}, TypeError, "not supported"),
        ([np.int8], TypeError, "not list"),
    ],
)
def test_bad_fields(fields, error, words):
    with pytest.raises(error, match=words):
        gpu_struct(fields)
