"""PyTorch's modules as transformers and timm define them, with random weights."""

from collections.abc import Callable
from typing import Any

import torch

Model = tuple[Any, dict[str, Any]]  # A module, and its arguments.
TOKENS = 128


def tokens(batch: int, length: int = TOKENS) -> Any:
    return torch.randint(1, 30000, (batch, length))


def bert(batch: int) -> Model:
    from transformers import BertConfig, BertModel

    ids = tokens(batch)
    return BertModel(BertConfig()), {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def gpt2(batch: int) -> Model:
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(use_cache=False)), {"input_ids": tokens(batch)}


def llama(batch: int) -> Model:
    """It has the sizes of SmolLM2-135M."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 576, "intermediate_size": 1536, "vocab_size": 49152}
    counts = {"num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3}
    config = LlamaConfig(**sizes, **counts, tie_word_embeddings=True, use_cache=False)
    return LlamaForCausalLM(config), {"input_ids": tokens(batch)}


def vit(batch: int) -> Model:
    import timm

    return timm.create_model("vit_small_patch16_224"), {"x": torch.randn(batch, 3, 224, 224)}


def resnet50(batch: int) -> Model:
    import timm

    model = timm.create_model("resnet50", zero_init_last=False)
    return model, {"x": torch.randn(batch, 3, 224, 224)}


def whisper(batch: int) -> Model:
    """The tiny one, on 30 seconds of sound."""
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    inputs = {
        "input_features": torch.randn(batch, 80, 3000),
        "decoder_input_ids": tokens(batch, 32),
    }
    return WhisperForConditionalGeneration(WhisperConfig(use_cache=False)), inputs


# With the batch of a training step. That of inference is 1.
MODELS: dict[str, tuple[Callable[[int], Model], int]] = {
    "bert": (bert, 4),
    "gpt2": (gpt2, 2),
    "llama": (llama, 2),
    "vit": (vit, 4),
    "resnet50": (resnet50, 8),
    "whisper": (whisper, 1),
}
