"""The rules for recurrent layers. Each is a scan, so its size does not grow with the length."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import frit
from frit import Tensor
from frit.nn import functional as F

State = tuple[Tensor, ...]  # The hidden state comes first.
Cell = Callable[[Tensor, Tensor, State], State]  # It takes the input's and that state's products.


def _lstm_cell(given: Tensor, recalled: Tensor, state: State) -> State:
    enter, forget, candidate, leave = (given + recalled).chunk(4, -1)
    memory = forget.sigmoid() * state[1] + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * memory.tanh(), memory


def _gru_cell(given: Tensor, recalled: Tensor, state: State) -> State:
    a, b = given.chunk(3, -1), recalled.chunk(3, -1)
    reset, keep = (a[0] + b[0]).sigmoid(), (a[1] + b[1]).sigmoid()
    return (frit.lerp((a[2] + reset * b[2]).tanh(), state[0], keep),)


def _layer(cell: Cell, x: Tensor, state: State, weights: list[Any], reverse: bool) -> Any:
    """`weights` are the input's and the state's, then perhaps their biases and a projection."""
    biases = weights[2:4] if len(weights) > 3 else (None, None)

    def step(state: State, given: Tensor) -> tuple[State, Tensor]:
        hidden, *rest = cell(given, F.linear(state[0], weights[1], biases[1]), state)
        hidden = F.linear(hidden, weights[-1]) if len(weights) % 2 else hidden
        return (hidden, *rest), hidden

    return frit.scan(step, state, F.linear(x, weights[0], biases[0]), reverse=reverse)


def _stack_of(cell: Cell) -> Callable[..., Any]:
    def stack(x: Tensor, first: Any, weights: list[Tensor], _: bool, *settings: Any) -> Any:
        layers, dropout, training, both_ways, batch_first = settings
        first, ways = first if isinstance(first, list) else [first], 1 + both_ways
        x, each = x.transpose(0, 1) if batch_first else x, len(weights) // (layers * ways)
        last = []
        for layer in range(layers):
            x, outputs = F.dropout(x, dropout, training and layer > 0), []
            for i in range(layer * ways, (layer + 1) * ways):
                own = weights[i * each : (i + 1) * each]
                state, y = _layer(cell, x, tuple(s[i] for s in first), own, bool(i % ways))
                last.append(state)
                outputs.append(y)
            x = frit.cat(outputs, -1)
        return x.transpose(0, 1) if batch_first else x, *map(frit.stack, zip(*last, strict=True))

    return stack


def _one_lstm(tensors: Any, reverse: bool, has_biases: bool) -> tuple[Tensor, ...]:
    x, *weights, hidden, memory = tensors
    state = tuple(s.reshape(s.shape[-2:]) for s in (hidden, memory))
    state, y = _layer(_lstm_cell, x, state, weights[: 4 if has_biases else 2], reverse)
    return y, state[0].reshape(hidden.shape), state[1].reshape(memory.shape)


def _mkldnn_layer(*arguments: Any) -> Any:
    """One direction of one layer. It ends with a workspace, which the backward rule ignores."""
    return *_one_lstm(arguments[:7], arguments[7], arguments[12]), frit.zeros(0)


def _mkldnn_layer_backward(*arguments: Any) -> Any:
    reverse, has_biases = arguments[13], arguments[17]
    results, pull_back = frit.func.vjp(lambda *t: _one_lstm(t, reverse, has_biases), *arguments[:7])
    pairs = zip(results, arguments[10:13], strict=True)
    return pull_back(tuple(frit.zeros_like(y) if grad is None else grad for y, grad in pairs))


RULES: dict[str, Callable[..., Any]] = {
    "lstm.input": _stack_of(_lstm_cell),
    "gru.input": _stack_of(_gru_cell),
    "rnn_tanh.input": _stack_of(lambda given, recalled, state: ((given + recalled).tanh(),)),
    "rnn_relu.input": _stack_of(lambda given, recalled, state: ((given + recalled).relu(),)),
    "mkldnn_rnn_layer": _mkldnn_layer,
    "mkldnn_rnn_layer_backward": _mkldnn_layer_backward,
}
