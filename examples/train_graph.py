"""Trains a small graph network twice, and gets identical weights. It uses a GPU if there is one."""

import streampol as sp
import streampol.torch
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NODES, EDGES, CLASSES, HEADS, WIDTH = 1000, 20_000, 4, 2, 8


class Attention(torch.nn.Module):
    """Each node takes a weighted sum of its neighbours. No array of edges times features is ever built."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.values = torch.nn.Linear(inputs, HEADS * WIDTH)
        self.scores = torch.nn.Linear(inputs, HEADS)

    def forward(self, x: torch.Tensor, source: sp.Groups, target: sp.Groups) -> torch.Tensor:
        weights = sp.softmax(streampol.torch.take(self.scores(x), source), keys=target)
        values = self.values(x).view(-1, HEADS, WIDTH)
        return sp.reduce(values, index=source, weights=weights[..., None], keys=target).flatten(1)


def make_graph() -> tuple[torch.Tensor, ...]:
    """Most edges join nodes of one class, and a node's own features say little about its class."""
    labels = torch.arange(NODES) % CLASSES
    target = (torch.rand(EDGES) ** 2 * NODES).long()
    alike = torch.randint(NODES // CLASSES, (EDGES,)) * CLASSES + labels[target]
    source = torch.where(torch.rand(EDGES) < 0.8, alike, torch.randint(NODES, (EDGES,)))
    features = torch.eye(CLASSES)[labels] + torch.randn(NODES, CLASSES)
    return tuple(each.to(DEVICE) for each in (features, source, target, labels))


def train() -> tuple[torch.Tensor, float]:
    torch.manual_seed(0)
    features, source, target, labels = make_graph()
    edges = sp.Groups(source, NODES), sp.Groups(target, NODES)  # Sorted once, for every layer and step.
    attention, classify = Attention(CLASSES).to(DEVICE), torch.nn.Linear(HEADS * WIDTH, CLASSES).to(DEVICE)
    parameters = [*attention.parameters(), *classify.parameters()]
    optimizer = torch.optim.Adam(parameters, lr=0.05)
    for _ in range(40):
        hidden = attention(features, *edges).relu()
        logits = classify(sp.reduce(hidden, "mean", index=edges[0], keys=edges[1], fill=0))
        optimizer.zero_grad()
        sp.reduce(torch.nn.functional.cross_entropy(logits, labels, reduction="none"), "mean").backward()
        streampol.torch.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
    accuracy = sp.reduce(logits.argmax(1) == labels, "mean").item()
    return torch.nn.utils.parameters_to_vector(parameters), accuracy


def main() -> None:
    (first, accuracy), (second, _) = train(), train()
    print(f"accuracy on {DEVICE}: {accuracy:.0%}")
    print(f"identical weights: {torch.equal(first, second)}")


if __name__ == "__main__":
    main()
