"""A plan in words, for people. ../backend/cuda/test_planner.c checks what the planner chooses."""

import numpy as np
import pytest
import streampol as sp


def test_explain_and_a_plan_say_the_same():
    x, out = np.zeros((10, 20, 30), "f4"), np.zeros((10, 30), "f4")
    shown = repr(sp.prepare(x, out, "max", axis=1))
    assert shown.removeprefix("<streampol.Plan: ").removesuffix(">") in sp.explain(x, op="max", axis=1)


def test_each_kind_of_call_has_words_of_its_own():
    x, labels = np.zeros((10, 20), "f4"), np.arange(10) // 3
    calls = [
        {},
        {"op": "max"},
        {"axis": 0},
        {"axis": 1},
        {"keys": labels},
        {"offsets": labels},
        {"exact": True},
    ]
    texts = [*(sp.explain(x, **call) for call in calls), sp.explain([x, x]), sp.explain(x[:0], axis=1)]
    assert len(set(texts)) == len(texts)


def test_explain_refuses_what_the_call_would():
    with pytest.raises(ValueError, match="axis 3"):
        sp.explain(np.zeros((10, 20, 30), "f4"), axis=3)
