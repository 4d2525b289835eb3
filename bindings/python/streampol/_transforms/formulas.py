"""Each op's derivative for one item, with PyTorch's convention for complex numbers.

A formula takes the items and the results' gradient. It gives the gradient of a part's items, and for an op
that takes weights, two factors whose product is the gradient of each item's weight.
"""

from collections.abc import Callable
from typing import NamedTuple

from .items import Items, Part, both
from .reduction import Array


class Formula(NamedTuple):
    for_items: Callable[[Part], Array]
    for_weights: Callable[[Part], tuple[Array, Array]] | None = None


def _shared(part: Part, shares: Array) -> Array:
    terms = part.weighted(part.spread(shares))
    return terms if part.chosen is None else part.masked(terms)  # A row with no result has met a 0.


def _sum(items: Items, grad: Array) -> Formula:
    return Formula(
        lambda part: _shared(part, grad), lambda part: (part.spread(grad), items.kit.xp.conj(part.x))
    )


def _deviations(items: Items) -> Callable[[Part], Array]:
    mean = items.statistic("mean", items.dtype)
    return lambda part: part.x - part.spread(mean)


def _mean(items: Items, grad: Array) -> Formula:
    shares = items.over(grad, items.weight())
    return Formula(
        lambda part: _shared(part, shares),
        lambda part: (part.spread(shares), items.kit.xp.conj(_deviations(items)(part))),
    )


def _var(items: Items, grad: Array) -> Formula:
    xp, deviations = items.kit.xp, _deviations(items)
    shares = items.over(xp.real(grad), items.weight() - items.call.ddof)

    def for_weights(part: Part) -> tuple[Array, Array]:
        off = deviations(part)
        return part.spread(shares), off * xp.conj(off) - part.spread(items.statistic("var", items.real))

    return Formula(
        lambda part: part.masked(part.weighted(part.spread(2 * shares) * deviations(part))), for_weights
    )


def _std(items: Items, grad: Array) -> Formula:
    return _var(items, items.over(grad, 2 * items.statistic("std", items.real)))


def _norm1(items: Items, grad: Array) -> Formula:
    return Formula(lambda part: part.masked(part.spread(items.kit.xp.real(grad)) * items.kit.sign(part.x)))


def _norm2(items: Items, grad: Array) -> Formula:
    xp, norms = items.kit.xp, items.statistic("norm2", items.real)
    norms = xp.where(norms == 0, 1, norms)
    # The gradient over a tiny norm could overflow.
    return Formula(lambda part: part.masked(part.spread(xp.real(grad)) * (part.x / part.spread(norms))))


def _logsumexp(items: Items, grad: Array) -> Formula:
    xp, results = items.kit.xp, items.statistic("logsumexp", items.real)

    def for_weights(part: Part) -> tuple[Array, Array]:
        return part.spread(xp.real(grad)), xp.exp(part.masked(part.x - part.spread(results)))

    def for_items(part: Part) -> Array:
        spread, shares = for_weights(part)
        if part.weights is not None:  # An item of no weight may be anything.
            shares = xp.where((part.weights != 0) | xp.isfinite(shares), shares, 0)
        return part.masked(part.weighted(spread * shares))

    return Formula(for_items, for_weights)


def among_ties(items: Items, grad: Array, is_tied: Callable[[Part], Array]) -> Callable[[Part], Array]:
    """Shares each result's gradient evenly."""
    ties = {part: both(is_tied(part), part.mask) for part in items.parts}
    shares = items.over(grad, items.total(ties.__getitem__))
    return lambda part: items.kit.xp.where(ties[part], part.spread(shares), 0)


def matches(values: Array, results: Array) -> Array:
    """An item that is NaN has made its result so."""
    return (values == results) | (values != values)


def _extreme(items: Items, grad: Array) -> Formula:
    best = items.statistic(items.call.ops[0], items.dtype)
    return Formula(among_ties(items, grad, lambda part: matches(part.unmasked, part.spread(best))))


def _absmax(items: Items, grad: Array) -> Formula:
    xp, best = items.kit.xp, items.statistic("absmax", items.real)

    def is_tied(part: Part) -> Array:
        sizes, largest = xp.abs(part.x), xp.real(part.spread(best))
        if items.dtype == items.real:
            return matches(sizes, largest)
        # The framework's magnitude of a complex number may differ from ours in its last bit.
        return ~(sizes < largest * (1 - 2 * float(xp.finfo(items.real).eps)))

    shares = among_ties(items, xp.real(grad), is_tied)
    return Formula(lambda part: shares(part) * items.kit.sign(part.x))


def _quantile(items: Items, grad: Array) -> Formula:
    """It is a mix of two items, and each shares its part of the gradient with those that equal it."""
    call = items.call
    q, method = (
        (0.5, "linear") if call.ops[0] == "median" else (0.5 if call.q is None else call.q, call.method)
    )

    def of_item(value: Array, share: Array) -> Callable[[Part], Array]:
        return among_ties(items, share, lambda part: matches(part.unmasked, part.spread(value)))

    if method not in ("linear", "midpoint"):
        return Formula(of_item(items.quantile(q, method), grad))
    lower, higher = items.quantile(q, "lower"), items.quantile(q, "higher")
    fraction = 0.5 if method == "midpoint" else _fraction(items, q, lower, higher)
    grad = items.kit.convert(grad, items.wide)
    below, above = of_item(lower, grad * (1 - fraction)), of_item(higher, grad * fraction)
    return Formula(lambda part: below(part) + above(part))


def _fraction(items: Items, q: float, lower: Array, higher: Array) -> Array:
    """How far a quantile is from the lower item to the higher."""
    xp, widest = items.kit.xp, items.kit.dtype_named("float64")
    count = items.total(lambda part: part.chosen, widest)
    if type(count) is int:
        return (count - 1) * q % 1
    place = ((count if hasattr(count, "shape") else items.kit.scalar(count, widest, lower)) - 1) * q
    fraction = items.kit.convert(place - xp.floor(place), items.real)
    if widest != xp.float32 or q == 0.5:
        return fraction
    # With no float64, a place may have been rounded across a whole number.
    is_above = items.quantile(q, "nearest") == higher
    return xp.where(is_above & (fraction < 0.25), 1, xp.where(~is_above & (fraction > 0.75), 0, fraction))


def _prod(items: Items, grad: Array) -> Formula:
    """The product of the other items that are not zero, and to first order, of those that are."""
    xp = items.kit.xp
    is_zero = {part: both(part.unmasked == 0, part.mask) for part in items.parts}
    factors = {part: xp.where(is_zero[part], 1, part.masked(part.unmasked, 1)) for part in items.parts}
    zeros = {part: xp.where(is_zero[part], part.x, 0) for part in items.parts}
    product = items.total(factors.__getitem__, items.dtype, "prod")
    count, sum_of_zeros = items.total(is_zero.__getitem__), items.total(zeros.__getitem__, items.dtype)

    def for_items(part: Part) -> Array:
        others = part.spread(count) - items.kit.astype(is_zero[part], items.real)
        of_zeros = xp.where(others == 0, 1, xp.where(others == 1, part.spread(sum_of_zeros) - zeros[part], 0))
        return part.masked(part.spread(grad) * xp.conj(part.spread(product) / factors[part] * of_zeros))

    return Formula(for_items)


FORMULAS: dict[str, Callable[[Items, Array], Formula]] = {
    "sum": _sum,
    "mean": _mean,
    "var": _var,
    "std": _std,
    "norm1": _norm1,
    "norm2": _norm2,
    "logsumexp": _logsumexp,
    "min": _extreme,
    "max": _extreme,
    "absmax": _absmax,
    "prod": _prod,
    "median": _quantile,
    "quantile": _quantile,
}
