"""Copies and products of rows, and sums with a weight for each row or head, beside NumPy."""

import numpy as np
import pytest
import streampol as sp
import streampol.torch
import torch
from streampol._transforms import torch_ops

from support.tensors import on_each_device

TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def whole_numbers(random, shape, dtype, device):
    return torch.tensor(random.integers(-2, 3, shape), dtype=dtype, device=device)


@on_each_device
@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(
    ("pairs", "heads", "width"), [(1, 1, 1), (7, 3, 5), (1001, 4, 32), (50, 1, 300), (9000, 2, 16), (3, 2, 0)]
)
def test_products_of_rows(device, dtype, pairs, heads, width):
    random = np.random.default_rng(0)
    u, v = (whole_numbers(random, (rows, heads, width), dtype, device) for rows in (11, 6))
    u_index, v_index = random.integers(-1, 12, pairs), random.integers(7, size=pairs)
    u[0] = u[0].where(torch.tensor(0 in u_index, device=device), torch.nan)  # It stands in for a row outside.
    right = (u.double().cpu().numpy()[u_index % 11] * v.double().cpu().numpy()[v_index % 6]).sum(2)
    right[(u_index < 0) | (u_index > 10) | (v_index > 5)] = 0
    indices = torch.tensor(u_index, device=device), torch.tensor(v_index, dtype=torch.uint8, device=device)
    got = torch.ops.streampol.dot_rows(u, indices[0], v, indices[1])
    torch.testing.assert_close(got, torch.tensor(right, device=device).to(dtype), rtol=0, atol=0)


@on_each_device
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_their_bits_do_not_depend_on_the_layout(device, dtype):
    u, v = torch.randn(2, 9, 3, 200, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    index = torch.arange(9, device=device)
    right = torch.ops.streampol.dot_rows(u, index, v, index)
    shifted = torch.cat([u[..., :1], u], 2)[..., 1:]
    for moved in (shifted, u.mT.contiguous().mT):
        assert torch.equal(torch.ops.streampol.dot_rows(moved, index[2:], v, index[2:]), right[2:])


def test_wrong_arrays_are_named():
    u, index = torch.ones(2, 3, 4), torch.zeros(5, dtype=int)
    for words, arrays in {
        "float16, bfloat16": (u.long(), index, u.long(), index),
        "v must have the output's type": (u, index, u.double(), index),
        r"v must have the shape \(rows, 3": (u, index, u[:, :2], index),
        "widths 4 and 3": (u, index, u[..., :3], index),
        "index of v has 4 items": (u, index, u, index[1:]),
        "integers": (u, index.float(), u, index),
    }.items():
        with pytest.raises((TypeError, ValueError), match=words):
            torch.ops.streampol.dot_rows(*arrays)


@on_each_device
@pytest.mark.parametrize("dtype", TYPES[:3], ids=str)
@pytest.mark.parametrize(
    ("heads", "width"), [(4, 32), (3, 6), (2, 200), (8, 4), (5, 1), (1, 1), (1, 2), (1, 3), (1, 4)]
)
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_a_head_has_the_bits_that_it_has_alone(device, dtype, heads, width, op):
    """One group is long enough to be cut into chunks. A column with a gap takes another kernel."""
    generator, rows, groups = torch.Generator().manual_seed(0), 5000, 40_000
    x, w = (
        torch.rand(*shape, generator=generator).to(device, dtype)
        for shape in [(90, heads, width), (rows, heads, 1)]
    )
    index, keys = torch.randint(90, (2, rows), generator=generator).to(device)
    keys = keys.where(keys > 40, 7) - 8 * (keys == 41) * 6
    offsets = torch.tensor([0, 3, 3, 20, 4000, rows - 1], device=device)
    gaps = x.repeat_interleave(2, 2)[..., ::2]
    for labels in (
        {"keys": sp.Groups(keys, groups)},
        {"keys": keys, "num_keys": groups},
        {"offsets": offsets},
    ):
        for weights in (w, None):
            got = sp.reduce(x, op, index=index, weights=weights, fill=0, **labels)
            assert torch.equal(got, sp.reduce(gaps, op, index=index, weights=weights, fill=0, **labels))
            assert torch.equal(got, sp.reduce(x[index], op, weights=weights, fill=0, **labels))
    items, shares = (each[20:4000].double().cpu().numpy() for each in (x[index], w.expand(-1, -1, width)))
    right = (items * shares).sum(0) / (shares.sum(0) if op == "mean" else 1)
    got = sp.reduce(x, op, index=index, weights=w, offsets=offsets)[3]
    np.testing.assert_allclose(got.double().cpu(), right, rtol=2 * torch.finfo(dtype).eps)


@on_each_device
@pytest.mark.parametrize("dtype", TYPES[:3], ids=str)
@pytest.mark.parametrize(
    "shape",
    [(50, 8, 256), (1, 2, 1000), (300, 3, 6), (7, 40, 130), (4, 64, 8), (3, 512, 40), (1, 300, 8)],
    ids=str,
)
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_a_short_weighted_axis(device, dtype, shape, op):
    x = torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    for w in (x[..., :1] + 1, x[:1, :, 1:2] + 1, x[..., 2:3].mT.contiguous().mT + 1):
        got = sp.reduce(x, op, weights=w, axis=1)
        items, shares = (each.double().cpu().numpy() for each in (x, w))
        right = (items * shares).sum(1) / (shares.sum(1) if op == "mean" else 1)
        np.testing.assert_allclose(got.double().cpu(), right, rtol=2 * torch.finfo(dtype).eps)
        assert torch.equal(got, sp.reduce(x.mT.contiguous(), op, weights=w.mT, axis=2))


@on_each_device
@pytest.mark.parametrize("dtype", TYPES[:3], ids=str)
@pytest.mark.parametrize("op", ["sum", "mean", "max"])
def test_many_short_segments_and_a_long_one(device, dtype, op):
    lengths = np.random.default_rng(0).integers(4, size=40_000)
    lengths[[77, -1]] = 3000, 1
    offsets = np.cumsum([5, *lengths])
    x = torch.rand(offsets[-1] + 3, 66, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    options = {"offsets": torch.tensor(offsets, device=device), "fill": 0}
    got = sp.reduce(x, op, **options)
    assert torch.equal(got, sp.reduce(x.repeat_interleave(2, 1)[:, ::2], op, **options))
    right = (np.maximum if op == "max" else np.add).reduceat(x[:-3].double().cpu().numpy(), offsets[:-1])
    right = right * (lengths > 0)[:, None] / (lengths.clip(1)[:, None] if op == "mean" else 1)
    np.testing.assert_allclose(got.double().cpu(), right, rtol=2 * torch.finfo(dtype).eps)


@on_each_device
@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("row", [(1,), (3,), (2, 2), (128,), (1100,), (0,)], ids=str)
def test_copies_of_rows(device, dtype, row, monkeypatch):
    monkeypatch.setattr(torch_ops, "_COPIES_ON", device)
    monkeypatch.setattr(torch_ops, "_FEWEST_ROWS_TO_COPY", 1)
    random = np.random.default_rng(0)
    x, index = (
        whole_numbers(random, (12, *row), dtype, device)[1:],
        torch.tensor(random.integers(11, size=2002), device=device),
    )
    assert torch.equal(torch_ops.copy_rows(x, index[::2]), x[index[::2]])
    assert torch.equal(streampol.torch.take(x, index.int()), x[index])
    with streampol.torch.accelerate():
        assert torch.equal(x.index_select(-x.ndim, index), x[index])
        if device == "cpu":
            with pytest.raises(RuntimeError, match="out of bounds"):
                x.index_select(0, index - 1)
