"""Downloads the published models that frit is compared on, and converts those that need it.

Usage: python bench/peers/published.py FOLDER [NAME...]

A model from PyTorch is written twice: NAME_script.onnx by the TorchScript exporter, and
NAME_dynamo.onnx by the one that is built on torch.export. A file that is there is left alone.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
CHECKPOINTS = {
    "resnet50": "microsoft/resnet-50",
    "vit": "google/vit-base-patch16-224",
    "distilbert": "distilbert/distilbert-base-uncased",
    "whisper": "openai/whisper-tiny",
}
CONVERTED = [f"{name}_{exporter}" for name in CHECKPOINTS for exporter in ("script", "dynamo")]
NAMES = [*DOWNLOADS, *CONVERTED]


def inputs_for(name: str, batch: int = 1, length: int = 128) -> dict[str, Any]:
    """Seeded inputs. Each further sentence of a batch has more padding."""
    random, family = np.random.default_rng(0), name.partition("_")[0]
    if family in ("resnet50", "vit"):
        return {"pixel_values": random.standard_normal((batch, 3, 224, 224), np.float32)}
    if family == "whisper":
        return {"input_features": random.standard_normal((batch, 80, 3000), np.float32)}
    lengths = np.maximum(length - 3 * np.arange(batch), 1)
    if family == "piper":  # The first and the last of its scales are those of noise.
        phonemes, scales = random.integers(3, 130, (batch, length)), np.array([0, 1, 0], np.float32)
        return {"input": phonemes, "input_lengths": lengths, "scales": scales}
    tokens = random.integers(1000, 30000, (batch, length))
    given = {
        "input_ids": tokens,
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
    }
    return given | {"token_type_ids": np.zeros_like(tokens)} if family == "minilm" else given


def convert(name: str, path: Path) -> None:
    import torch
    import transformers

    family, _, exporter = name.partition("_")
    classifies = family in ("resnet50", "vit")
    kind = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    network = kind.from_pretrained(CHECKPOINTS[family])
    given = {key: torch.from_numpy(array) for key, array in inputs_for(name, 2, 16).items()}

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = network.encoder if family == "whisper" else network

        def forward(self, tensors: list[torch.Tensor]) -> Any:
            return self.network(**dict(zip(given, tensors, strict=True)))[0]

    axes = {0: "batch", 1: "length"} if family == "distilbert" else {0: "batch"}
    options: dict[str, Any] = {"dynamic_axes": dict.fromkeys(given, axes), "opset_version": 17}
    if exporter == "dynamo":
        options = {"dynamic_shapes": ([axes] * len(given),), "verbose": False}
    torch.onnx.export(
        Wrapper().eval(),
        (list(given.values()),),
        path,
        input_names=list(given),
        output_names=["output"],
        dynamo=exporter == "dynamo",
        **options,
    )


def path_of(name: str, folder: Path) -> Path:
    """That of a model, which is first fetched or converted if it is not there."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        if name in DOWNLOADS:
            import huggingface_hub

            shutil.copy(huggingface_hub.hf_hub_download(*DOWNLOADS[name]), path)
        else:
            convert(name, path)
    return path


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(NAMES):
        sys.exit(f"{__doc__}\nThe names are {', '.join(NAMES)}.")
    for each in sys.argv[2:] or NAMES:
        print(path_of(each, Path(sys.argv[1])), flush=True)
