"""The rules for embedding_bag. Its forward operation also gives what the backward ones read: the
bag of each index, the size of each bag, and the rows that the maxima came from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import frit
from frit import Tensor
from frit.nn import functional as F

from .layers import embedding_backward, wide

_SUM, _MEAN, _MAX = range(3)
_MODES: Any = "sum", "mean", "max"


def _bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    return frit.searchsorted(offsets.long(), frit.arange(indices.shape[0]), right=True) - 1


def _for_each_index(by_bag: Tensor, bags: Tensor) -> Tensor:
    """Zeros for an index past the last bag."""
    return frit.cat([by_bag, by_bag.new_zeros(1, *by_bag.shape[1:])])[bags]


def _rows_of_maxima(
    weight: Tensor, indices: Tensor, bags: Tensor, y: Tensor, kept: Tensor
) -> Tensor:
    """The first of a tie, and 0 for an empty bag."""
    rows, count = weight.detach()[indices], indices.shape[0]
    attains = ((rows == _for_each_index(y.detach(), bags)) | rows.isnan()) & kept[:, None]
    places = frit.where(attains, frit.arange(count)[:, None], count)
    first = places.new_full((y.shape[0] + 1, y.shape[1]), count).index_reduce(
        0, bags, places, "amin"
    )
    return _for_each_index(indices, first[:-1])


def _bags(
    node: Any,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scales: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    shares: Tensor | None = None,
    has_end: bool = False,
    padding: int = -1,
) -> list[Tensor]:
    skipped = None if padding < 0 else padding
    y = F.embedding_bag(
        indices, weight, offsets, None, 2, scales, _MODES[mode], False, shares, has_end, skipped
    )
    bags, kept = _bag_of_each(indices, offsets), indices != padding
    sizes = bags.new_zeros(offsets.shape).index_add(0, bags, kept.long())
    rows = _rows_of_maxima(weight, indices, bags, y, kept) if mode == _MAX else sizes
    # How much of each PyTorch keeps depends on the path that it would have taken.
    results, offsets_traced = [y], node.args[2].meta["val"]
    for ours, theirs in zip((bags, sizes, rows), node.meta["val"][1:], strict=True):
        is_short = ours is sizes and theirs.shape[0] != offsets_traced.shape[0]
        results.append(ours[:0] if theirs.shape[0] == 0 else ours[:-1] if is_short else ours)
    return results


def _bags_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _: Tensor,
    sizes: Tensor,
    rows: Tensor,
    count: int,
    scales: bool,
    mode: int,
    sparse: bool,
    shares: Tensor | None,
    padding: int = -1,
) -> Tensor:
    if sparse:
        raise NotImplementedError("its result is sparse")
    grad, sizes = wide(grad), sizes[: grad.shape[0], None]
    if mode == _MAX:
        rows, grad = (frit.where(sizes > 0, each, 0) for each in (rows.long(), grad))
        return grad.new_zeros(count, grad.shape[1]).scatter_add(0, rows, grad)
    grad = _for_each_index(grad / sizes if mode == _MEAN else grad, _bag_of_each(indices, offsets))
    grad = grad if shares is None else grad * shares[:, None]
    return embedding_backward(grad, indices, count, padding, scales)


def _shares_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _: Any,
    __: int,
    padding: int = -1,
) -> Tensor:
    products = _for_each_index(wide(grad), _bag_of_each(indices, offsets)) * weight[indices]
    return frit.where(indices == padding, 0, products.sum(1))


RULES: dict[str, Callable[..., Any]] = {
    "_embedding_bag_backward": _bags_backward,
    "_embedding_bag_per_sample_weights_backward": _shares_backward,
}
RULES_OF_NODES = dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _bags)
