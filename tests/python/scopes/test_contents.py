"""What `Executor` and `handoff` find in a value."""

import collections
import dataclasses
import functools
import sys
import types

import numpy as np
import pytest
from streampol._scopes.contents import contents_of


@dataclasses.dataclass(slots=True)
class Slotted:
    item: object


def nested(item):
    return functools.reduce(lambda inner, _: [inner], range(2 * sys.getrecursionlimit()), item)


def in_a_cycle(item):
    ring = [item]
    ring.append(ring)
    return ring


def in_an_object_array(item):
    array = np.empty((1, 1), object)
    array[0, 0] = item
    return array


PACKINGS = [
    nested,
    in_a_cycle,
    in_an_object_array,
    Slotted,
    lambda item: collections.deque([1.0, item]),
    lambda item: {"key": {item}},
    lambda item: types.SimpleNamespace(item=item),
    lambda item: functools.partial(print, item),
    lambda item: lambda: item,
    lambda item: (each for each in [item]),
]


@pytest.mark.parametrize("pack", PACKINGS)
def test_an_item_is_found_wherever_it_is_kept(pack):
    item = object()
    assert any(each is item for each in contents_of(pack(item)))


def test_the_search_stays_out_of_modules_classes_and_globals():
    assert len(contents_of([np, np.ndarray, nested, Slotted(1), list(range(1000))])) < 10
    assert not any(each is PACKINGS for each in contents_of(PACKINGS[-1](object())))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_models_storages_are_found():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2)))
    model(torch.rand(3, 2)).sum().backward()
    sparse = [torch.eye(2).to_sparse(), torch.eye(2).to_sparse_csc(), torch.eye(2).to_sparse_bsr((1, 1))]
    middle = torch.ones(2, requires_grad=True) * 2
    middle.retain_grad()
    middle.sum().backward()
    tensors = [*model.state_dict().values(), *(each.grad for each in [*model.parameters(), middle])]
    tensors += [each.values() for each in sparse]
    contents = contents_of([model, sparse, middle, torch.nn.LazyLinear(1)])
    found = {each.data_ptr() for each in contents if type(each) is torch.UntypedStorage}
    assert found >= {each.untyped_storage().data_ptr() for each in tensors}
