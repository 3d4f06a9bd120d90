"""ResNet-18, as a function of its weights under the names that timm gives them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

MODEL = "timm/resnet18.a1_in1k"
NORM_PARTS = ("running_mean", "running_var", "weight", "bias")


def blocks() -> Iterator[tuple[str, int, bool]]:
    """Each residual block's name, its multiple of the stem's width, and if it halves the image."""
    for stage in range(4):
        for block in range(2):
            yield f"layer{stage + 1}.{block}", 1 << stage, stage > 0 and block == 0


def weight_shapes(width: int = 64, classes: int = 1000) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}

    def add_layer(conv: str, norm: str, outputs: int, inputs: int, side: int) -> None:
        shapes[f"{conv}.weight"] = (outputs, inputs, side, side)
        shapes.update({f"{norm}.{part}": (outputs,) for part in NORM_PARTS})

    add_layer("conv1", "bn1", width, 3, 7)
    for name, multiple, halves in blocks():
        outputs = multiple * width
        add_layer(f"{name}.conv1", f"{name}.bn1", outputs, outputs // 2 if halves else outputs, 3)
        add_layer(f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3)
        if halves:
            add_layer(f"{name}.downsample.0", f"{name}.downsample.1", outputs, outputs // 2, 1)
    return shapes | {"fc.weight": (classes, 8 * width), "fc.bias": (classes,)}


def check_weights(weights: Mapping[str, Any], width: int = 64, classes: int = 1000) -> None:
    for name, shape in weight_shapes(width, classes).items():
        if name not in weights:
            raise ValueError(f"the weights lack {name}")
        if tuple(weights[name].shape) != shape:
            raise ValueError(f"{name} has shape {tuple(weights[name].shape)} instead of {shape}")


def logits(t: Any, weights: Mapping[str, Any], images: Any, training: bool = False) -> Any:
    functional = t.nn.functional

    def layer(x: Any, conv: str, norm: str, stride: int) -> Any:
        filters = weights[f"{conv}.weight"]
        x = functional.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        parts = (weights[f"{norm}.{part}"] for part in NORM_PARTS)
        return functional.batch_norm(x, *parts, training=training)

    x = t.relu(layer(images, "conv1", "bn1", 2))
    x = functional.max_pool2d(x, 3, stride=2, padding=1)
    for name, _, halves in blocks():
        inner = t.relu(layer(x, f"{name}.conv1", f"{name}.bn1", 2 if halves else 1))
        skip = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if halves else x
        x = t.relu(layer(inner, f"{name}.conv2", f"{name}.bn2", 1) + skip)
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def formula(t: Any) -> Callable[..., Any]:
    """The network as a function of the images and then each weight, in weight_shapes' order."""
    names = list(weight_shapes())
    return lambda images, *weights: logits(t, dict(zip(names, weights, strict=True)), images)


def published_weights() -> dict[str, np.ndarray]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights: dict[str, np.ndarray] = load_file(hf_hub_download(MODEL, "model.safetensors"))
    check_weights(weights)
    return weights


def timm_logits(images: Any, *weights: Any) -> Any:
    """The same network as its publisher defines it, on PyTorch tensors."""
    import timm
    import torch

    model = timm.create_model("resnet18").eval()
    named = dict(zip(weight_shapes(), weights, strict=True))
    return torch.func.functional_call(model, named, (images,))
