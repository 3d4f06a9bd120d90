"""A transformer encoder with the sizes of MiniLM, as a function of its weights."""

from collections.abc import Mapping
from typing import Any

LAYERS, WIDTH, HEADS, HIDDEN = 6, 384, 12, 1536
SQUARE = (WIDTH, WIDTH)
LINEAR = {"q": SQUARE, "k": SQUARE, "v": SQUARE, "mix": SQUARE}
LINEAR |= {"up": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN)}


def encode(t: Any, weights: Mapping[str, Any], x: Any) -> Any:
    functional = t.nn.functional
    batch, length, _ = x.shape

    def linear(x: Any, name: str) -> Any:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: Any, name: str) -> Any:
        gain, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return functional.layer_norm(x, (WIDTH,), gain, bias)

    for i in range(LAYERS):
        heads = (
            linear(x, f"{i}.{part}").view(batch, length, HEADS, -1).transpose(1, 2)
            for part in "qkv"
        )
        attended = functional.scaled_dot_product_attention(*heads).transpose(1, 2)
        x = norm(x + linear(attended.reshape(batch, length, WIDTH), f"{i}.mix"), f"{i}.first")
        x = norm(x + linear(functional.gelu(linear(x, f"{i}.up")), f"{i}.down"), f"{i}.second")
    return x


def module() -> Any:
    import torch
    from torch import nn

    def layer() -> Any:
        parts = {name: nn.Linear(inputs, outputs) for name, (outputs, inputs) in LINEAR.items()}
        return nn.ModuleDict(parts | {name: nn.LayerNorm(WIDTH) for name in ("first", "second")})

    class Encoder(nn.ModuleList):  # type: ignore[misc]
        def forward(self, x: Any) -> Any:
            return encode(torch, dict(self.named_parameters()), x)

    return Encoder([layer() for _ in range(LAYERS)])
