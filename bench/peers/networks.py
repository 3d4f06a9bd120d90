"""The networks that the engines race on, and the files that hand each one to them.

A network is a PyTorch module with seeded weights, or a published ONNX file. The files let an engine
run it in a process that has never imported PyTorch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import encoder
import mobilenet
import numpy as np
import published
import resnet

Inputs = Callable[[np.random.Generator], list[np.ndarray]]

# For each group, frit and then its peers.
CONTENDERS = {
    "inference": ["frit", "torch", "torch.compile", "onnxruntime", "openvino"],
    "published": ["frit.onnx", "onnxruntime"],
    "bounded": ["frit.onnx.export", "onnxruntime"],
    "training": ["frit", "torch", "torch.compile"],
}
LEARNING_RATE = 1e-4


@dataclass(frozen=True)
class Network:
    name: str
    group: str
    inputs: Inputs
    # Makes a module that takes the inputs in order and returns one tensor.
    module: Callable[[], Any] | None = None
    # The same as a function of PyTorch's names, the weights by name, and the inputs.
    formula: Callable[..., Any] | None = None
    # Gives the path of an ONNX file that was not exported from `module`, kept in the folder given.
    published: Callable[[Path], Path] | None = None
    # Times a step of gradient descent on `loss`, and checks the gradient of the first weight.
    trains: bool = False


def loss(outputs: Any) -> Any:
    return (outputs - 1).square().mean() + outputs.sin().mean()


def gaussian(*shape: int) -> Inputs:
    return lambda rng: [rng.standard_normal(shape, dtype=np.float32)]


def images(batch: int) -> Inputs:
    return gaussian(batch, 3, 224, 224)


def from_timm(name: str) -> Callable[[], Any]:
    """Untrained, but with the statistics of a batch, so that activations keep their size."""

    def make() -> Any:
        import timm
        import torch

        model = timm.create_model(name)
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
                torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
                torch.nn.init.uniform_(layer.bias, 0, 0.5)
        with torch.no_grad():
            model.train()(torch.randn(4, 3, 224, 224))
        return model

    return make


def tokens(batch: int, length: int, group: str = "inference") -> Network:
    name = f"encoder_{batch}x{length}" + "_step" * (group == "training")
    inputs = gaussian(batch, length, encoder.WIDTH)
    return Network(name, group, inputs, encoder.module, encoder.encode, trains=group == "training")


def from_file(model: str, *sizes: int, group: str = "published") -> Network:
    name = "_".join([model, "x".join(map(str, sizes)), *["bounded"] * (group == "bounded")])
    return Network(
        name,
        group,
        lambda rng: list(published.inputs_for(model, *sizes).values()),
        published=partial(published.path_of, model),
    )


RESNET = from_timm("resnet18")
MINILM_SIZES = (1, 16), (1, 128), (8, 64)
NETWORKS = [
    Network("resnet18_1", "inference", images(1), RESNET, resnet.logits),
    Network("resnet18_8", "inference", images(8), RESNET, resnet.logits),
    Network("mobilenet_1", "inference", images(1), from_timm("mobilenetv2_100"), mobilenet.logits),
    tokens(1, 16),
    tokens(4, 128),
    tokens(1, 1500),
    Network(
        "resnet18_16_step",
        "training",
        images(16),
        RESNET,
        partial(resnet.logits, training=True),
        trains=True,
    ),
    tokens(4, 512, "training"),
    *(from_file("minilm", *sizes) for sizes in MINILM_SIZES),
    from_file("piper", 1, 100),
    *(
        from_file(model, 1, 128) if "bert" in model else from_file(model, 1)
        for model in published.CONVERTED
    ),
    *(from_file("minilm", *sizes, group="bounded") for sizes in MINILM_SIZES),
]
BY_NAME = {each.name: each for each in NETWORKS}


def seeded_inputs(network: Network) -> list[np.ndarray]:
    return network.inputs(np.random.default_rng(0))


def seeded_module(network: Network) -> Any:
    import torch

    assert network.module
    torch.manual_seed(0)
    return network.module().train(network.trains)


def onnx_file(network: Network, folder: Path) -> str:
    return str(network.published(folder.parent) if network.published else folder / "model.onnx")


def write_files(network: Network, folder: Path, with_onnx: bool) -> None:
    """Writes those that are missing: the weights, the result in f64, and the ONNX file."""
    import torch
    from safetensors.torch import save_file

    model, inputs = seeded_module(network), tuple(map(torch.tensor, seeded_inputs(network)))
    if with_onnx and not (folder / "model.onnx").exists():
        torch.onnx.export(model, inputs, folder / "model.onnx", dynamo=False)
    if (folder / "reference.npy").exists():
        return
    if network.formula:
        save_file(model.state_dict(), folder / "weights.safetensors")
    with torch.set_grad_enabled(network.trains):
        result = model.double()(*(x.double() if x.is_floating_point() else x for x in inputs))
    if network.trains:
        [result] = torch.autograd.grad(loss(result), next(model.parameters()))
    (folder / "parameters.txt").write_text("\n".join(dict(model.named_parameters())))
    np.save(folder / "reference.npy", result.numpy())
