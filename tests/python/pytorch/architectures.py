"""Well-known networks as their libraries define them, small and with random weights.

Run this file to compare each with PyTorch's eager mode, through the back end and `frit.from_torch`:

    python tests/python/pytorch/architectures.py [--skip-export] [NAME...]
"""

import copy
import sys

import frit
import torch
from frit._torch import backend
from torch import nn

BATCH, LENGTH, WORDS = 2, 12, 97
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
SIZES |= {"intermediate_size": 48, "vocab_size": WORDS}


def tokens(length=LENGTH):
    return torch.randint(1, WORDS, (BATCH, length))


def padding():
    return (torch.arange(LENGTH) < torch.tensor([[LENGTH], [7]])).long()


def bert():
    from transformers import BertConfig, BertForMaskedLM

    config = BertConfig(**SIZES, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    inputs = {"input_ids": tokens(), "attention_mask": padding(), "labels": tokens()}
    return BertForMaskedLM(config), inputs


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(
        vocab_size=WORDS, n_embd=32, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0
    )
    config.update({"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0, "use_cache": False})
    return GPT2LMHeadModel(config), {"input_ids": tokens(), "labels": tokens()}


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(**SIZES, num_key_value_heads=2, use_cache=False)
    return LlamaForCausalLM(config), {"input_ids": tokens(), "labels": tokens()}


def whisper():
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 48}
    config = WhisperConfig(
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
        **{f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=WORDS, d_model=32, num_mel_bins=8, max_source_positions=20, use_cache=False,
    )  # fmt: skip
    inputs = {"input_features": torch.randn(BATCH, 8, 40), "labels": tokens()}
    return WhisperForConditionalGeneration(config), inputs


def t5():
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(vocab_size=WORDS, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4)
    config.update({"dropout_rate": 0.0, "decoder_start_token_id": 0, "use_cache": False})
    inputs = {"input_ids": tokens(), "attention_mask": padding(), "labels": tokens(5)}
    return T5ForConditionalGeneration(config), inputs


def from_timm(name, size=32, **options):
    import timm

    model = timm.create_model(name, num_classes=10, **options)
    for weight in model.parameters():  # Some start as zeros, which would hide whole branches.
        weight.data += 0.02 * torch.randn_like(weight)
    return model, {"x": torch.randn(4, 3, size, size)}


def vit():
    return from_timm("vit_tiny_patch16_224", img_size=32, depth=2, embed_dim=48)


def resnet50():
    return from_timm("resnet50", 64, layers=(1, 1, 1, 1), channels=(8, 8, 16, 16))


def convnext():
    return from_timm("convnext_atto", depths=(1, 1, 1, 1), dims=(8, 16, 16, 24))


def mobilenet():
    return from_timm("mobilenetv3_small_050", 64)


def swin():
    options = {"embed_dim": 12, "depths": (2, 2), "num_heads": (2, 2), "window_size": 4}
    return from_timm("swin_tiny_patch4_window7_224", img_size=32, drop_path_rate=0, **options)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.SiLU())
        self.middle = nn.Sequential(
            nn.MaxPool2d(2),
            nn.Conv2d(8, 8, 3, padding=1, padding_mode="reflect"),
            nn.InstanceNorm2d(8, affine=True),
            nn.LeakyReLU(),
            nn.AvgPool2d(2),
            nn.ConvTranspose2d(8, 6, 3, 2, 1, output_padding=1, groups=2),
            nn.Upsample(scale_factor=2, mode="bilinear"),
        )
        self.up = nn.Sequential(nn.Conv2d(14, 2, 1), nn.Upsample(scale_factor=2), nn.Sigmoid())

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([x, self.middle(x)], 1))


def unet():
    return UNet(), {"x": torch.randn(2, 3, 16, 16)}


def lstm():
    torch._dynamo.config.allow_rnn = True
    model = nn.LSTM(6, 8, num_layers=2, batch_first=True, bidirectional=True)
    return model, {"input": torch.randn(BATCH, 3, 6)}


def gru():
    torch._dynamo.config.allow_rnn = True
    return nn.GRU(6, 8, bias=False), {"input": torch.randn(3, BATCH, 6)}


ALL = [bert, gpt2, llama, vit, resnet50, whisper, t5, convnext, mobilenet, swin, unet, lstm, gru]


def leaves(results):
    return [x for x in torch.utils._pytree.tree_leaves(results) if x is not None]


def loss_of(results):
    return sum((x * x.detach().cos()).mean() for x in leaves(results))


def assert_close(ours, theirs, floor=0.0):
    """Each within a small part of its tensor's largest element."""
    for a, b in zip(leaves(ours), leaves(theirs), strict=True):
        a = torch.from_dlpack(a.detach()) if frit.is_tensor(a) else a
        torch.testing.assert_close(a, b, rtol=0, atol=2e-4 * max(b.abs().max().item(), floor))


def assert_same_gradients(ours, model):
    theirs = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    floor = 0.01 * max(grad.abs().max().item() for grad in theirs.values())
    assert_close([ours[name] for name in theirs], theirs, floor)


def check_backend(make):
    torch.manual_seed(0)
    torch.compiler.reset()
    frit.torch_report(reset=True)
    eager, inputs = make()
    model = copy.deepcopy(eager)
    compiled = torch.compile(model, backend=backend.compile)
    frit.reset_stats()
    ours, theirs = compiled.train()(**inputs), eager.train()(**inputs)
    assert_close(ours, theirs)
    loss_of(ours).backward()
    loss_of(theirs).backward()
    assert_same_gradients({name: p.grad for name, p in model.named_parameters()}, eager)
    assert_close(list(model.buffers()), list(eager.buffers()))
    with torch.no_grad():
        assert_close(compiled.eval()(**inputs), eager.eval()(**inputs))
    assert frit.stats()["kernels"] > 0
    assert frit.torch_report() == {}, frit.torch_report()


def check_export(make):
    torch.manual_seed(0)
    model, inputs = make()
    function = frit.from_torch(model.eval(), inputs)
    theirs = model(**inputs)
    loss_of(theirs).backward()
    assert_close(frit.compile(function)(**function.example_inputs), theirs)

    def loss(weights):
        return loss_of(function.with_weights(weights, **function.example_inputs))

    assert_same_gradients(frit.func.grad(loss)(function.weights), model)


if __name__ == "__main__":
    import traceback

    names = [word for word in sys.argv[1:] if not word.startswith("-")]
    failures = 0
    for make in [each for each in ALL if not names or each.__name__ in names]:
        for check in (check_backend, check_export)[: 1 if "--skip-export" in sys.argv else 2]:
            try:
                check(make)
            except Exception:
                traceback.print_exc(limit=-4)
                failures += 1
            else:
                print(f"{make.__name__}: {check.__name__} passed")
    sys.exit(failures > 0)
