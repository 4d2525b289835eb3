"""GraphSAGE and GAT layers, in PyTorch's own ops and with streampol. Each pair has the same parameters."""

from typing import Any

import streampol as sp
import streampol.torch
import torch

WIDTH, HEADS = 128, 4
Tensor = torch.Tensor


class Sage(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.own, self.others = torch.nn.Linear(WIDTH, WIDTH), torch.nn.Linear(WIDTH, WIDTH, bias=False)

    def in_pytorch(self, x: Tensor, src: Tensor, dst: Tensor, degrees: Tensor) -> Tensor:
        means = torch.zeros_like(x).index_add_(0, dst, x.index_select(0, src)) / degrees
        return (self.own(x) + self.others(means)).relu()

    def in_streampol(self, x: Tensor, src: Any, dst: sp.Groups) -> Tensor:
        return (self.own(x) + self.others(sp.reduce(x, "mean", index=src, keys=dst, fill=0))).relu()


class Gat(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.values = torch.nn.Linear(WIDTH, WIDTH, bias=False)
        self.attention = torch.nn.Parameter(torch.randn(2, HEADS, WIDTH // HEADS) / 8)

    def _project(self, x: Tensor) -> tuple[Tensor, ...]:
        values = self.values(x).view(len(x), HEADS, -1)
        return values, *[(values * each).sum(-1) for each in self.attention]

    def in_pytorch(self, x: Tensor, src: Tensor, dst: Tensor, _degrees: Tensor) -> Tensor:
        values, as_source, as_target = self._project(x)
        scores = torch.nn.functional.leaky_relu(
            as_source.index_select(0, src) + as_target.index_select(0, dst), 0.2
        )
        peaks = torch.zeros_like(as_target).scatter_reduce_(
            0, dst[:, None].expand_as(scores), scores.detach(), "amax", include_self=False
        )
        terms = (scores - peaks.index_select(0, dst)).exp()
        weights = terms / torch.zeros_like(peaks).index_add_(0, dst, terms).index_select(0, dst)
        return (
            torch.zeros_like(values)
            .index_add_(0, dst, values.index_select(0, src) * weights[..., None])
            .relu()
        )

    def in_streampol(self, x: Tensor, src: Any, dst: sp.Groups) -> Tensor:
        values, as_source, as_target = self._project(x)
        scores = streampol.torch.take(as_source, src) + streampol.torch.take(as_target, dst)
        weights = sp.softmax(torch.nn.functional.leaky_relu(scores, 0.2), keys=dst)
        return sp.reduce(values, index=src, weights=weights[..., None], keys=dst).relu()
