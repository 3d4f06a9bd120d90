"""MobileNetV2 for inference, as a function of its weights under the names that timm gives them."""

from collections.abc import Mapping
from typing import Any

from resnet import NORM_PARTS

# For each stage, its number of blocks and the stride of the first.
STAGES = [(1, 1), (2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)]


def logits(t: Any, weights: Mapping[str, Any], images: Any) -> Any:
    functional = t.nn.functional

    def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
        filters = weights[f"{conv}.weight"]
        padding, groups = filters.shape[-1] // 2, x.shape[1] // filters.shape[1]
        x = functional.conv2d(x, filters, stride=stride, padding=padding, groups=groups)
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in NORM_PARTS))

    x = layer(images, "conv_stem", "bn1", 2).clamp(0, 6)
    for stage, (count, stride) in enumerate(STAGES):
        for block in range(count):
            at = f"blocks.{stage}.{block}"
            if stage == 0:
                y = layer(x, f"{at}.conv_dw", f"{at}.bn1").clamp(0, 6)
                y = layer(y, f"{at}.conv_pw", f"{at}.bn2")
            else:
                y = layer(x, f"{at}.conv_pw", f"{at}.bn1").clamp(0, 6)
                y = layer(y, f"{at}.conv_dw", f"{at}.bn2", 1 if block else stride).clamp(0, 6)
                y = layer(y, f"{at}.conv_pwl", f"{at}.bn3")
            x = x + y if block else y
    x = layer(x, "conv_head", "bn2").clamp(0, 6).mean((2, 3))
    return functional.linear(x, weights["classifier.weight"], weights["classifier.bias"])
