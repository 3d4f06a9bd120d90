"""Small models of many architectures, as PyTorch's exporters write them, judged by ONNX Runtime.

Usage: python tests/python/onnx_models/architectures.py FOLDER [PATTERN]

Each is called at two shapes, and then traced once with bounded sizes and called at both again.
The files are kept in FOLDER, since exporting takes most of the time.
"""

import re
import sys
import warnings
from pathlib import Path

import frit
import numpy as np
import onnxruntime

RANDOM = np.random.default_rng(0)
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_hidden_layers": 1,
}


def text(batch, length):
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return [RANDOM.integers(3, 90, (batch, length)), mask.astype(np.int64)]


def floats(*shape):
    """None stands for the length."""
    return lambda batch, length: [
        RANDOM.standard_normal((batch, *(size or length for size in shape)), np.float32)
    ]


def transformer(kind, extra=None, **settings):
    def make():
        import transformers

        config = transformers.AutoConfig.for_model(kind, **settings)
        model = transformers.AutoModel.from_config(config)
        names = [model.main_input_name, "attention_mask"]
        return model, lambda *xs: model(
            **dict(zip(names, xs, strict=False)), **({extra: xs[0]} if extra else {})
        )[0]

    return make


def language(kind, extra=None, **settings):
    return transformer(
        kind, extra, vocab_size=99, pad_token_id=1, use_cache=False, **settings
    ), text


def vision(name, size=64, **settings):
    def make():
        import timm

        model = timm.create_model(name, **settings)
        return model, model

    return make, floats(3, size, size)


def layers(build, apply):
    def make():
        import torch

        model = build(torch.nn)
        return model, lambda x: apply(torch, model, x)

    return make


def masked_rows(torch, model, x):
    scores = model(x)
    return scores[scores[..., 0] > 0].topk(2, -1).values


def unet(torch, model, x):
    low = torch.nn.functional.max_pool2d(model[0](x), 2, ceil_mode=True)
    smooth = torch.nn.functional.interpolate(low, size=x.shape[2:], mode="bilinear")
    return torch.cat(
        [smooth, model[1](low), torch.nn.functional.interpolate(low, scale_factor=2)], 1
    )


ARCHITECTURES = {
    "gpt2": language("gpt2", n_embd=32, n_head=4, n_layer=1),
    "llama": language("llama", num_key_value_heads=2, **SMALL),
    "mistral": language("mistral", num_key_value_heads=2, sliding_window=4, **SMALL),
    "roberta": language("roberta", **SMALL),
    "deberta": language(
        "deberta-v2",
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
        position_buckets=8,
        **SMALL,
    ),
    "mpnet": language("mpnet", **SMALL),
    "bloom": language("bloom", hidden_size=32, n_head=4, n_layer=1),
    "t5": language(
        "t5", "decoder_input_ids", d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4
    ),
    "wav2vec2": (
        transformer(
            "wav2vec2",
            conv_dim=(8, 8),
            conv_stride=(2, 1),
            conv_kernel=(3, 2),
            num_conv_pos_embeddings=4,
            num_conv_pos_embedding_groups=2,
            **SMALL,
        ),
        floats(None),
    ),
    "segformer": (
        transformer("segformer", depths=[1] * 4, hidden_sizes=[8, 16, 20, 32]),
        floats(3, 64, 64),
    ),
    "mobilenetv3": vision("mobilenetv3_small_050"),
    "efficientnet": vision(
        "tf_efficientnet_lite0",
    ),
    "convnext": vision("convnextv2_atto", depths=(1, 1, 1, 1)),
    "swin": vision(
        "swin_tiny_patch4_window7_224",
        img_size=64,
        window_size=4,
        embed_dim=12,
        depths=(2, 2),
        num_heads=(2, 3),
    ),
    "lstm": (
        layers(
            lambda nn: nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True),
            lambda torch, m, x: m(x)[0],
        ),
        floats(None, 6),
    ),
    "gru": (
        layers(lambda nn: nn.GRU(6, 8, batch_first=True), lambda torch, m, x: m(x)[0]),
        floats(None, 6),
    ),
    "masked": (layers(lambda nn: nn.Linear(6, 4), masked_rows), floats(None, 6)),
    "unet": (
        layers(
            lambda nn: nn.ModuleList(
                [
                    nn.Sequential(
                        nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"),
                        nn.GroupNorm(2, 4),
                        nn.PReLU(4),
                    ),
                    nn.ConvTranspose2d(4, 2, 4, 2, 1),
                ]
            ),
            unet,
        ),
        floats(3, None, 10),
    ),
}
SHAPES = (2, 12), (3, 18)


def varying_axes(inputs):
    pairs = zip(*(inputs(*shape) for shape in SHAPES), strict=True)
    return [
        {i: "length" if i else "batch" for i in range(a.ndim) if a.shape[i] != b.shape[i]}
        for a, b in pairs
    ]


def export(make, inputs, path, dynamo):
    import torch

    torch.manual_seed(0)
    model, forward = make()
    wrapper = type("Wrapper", (torch.nn.Module,), {"forward": lambda self, xs: forward(*xs)})()
    wrapper.model, axes = model, varying_axes(inputs)
    names = [f"x{i}" for i in range(len(axes))]
    options = (
        {"dynamic_shapes": (axes,), "verbose": False}
        if dynamo
        else {"dynamic_axes": dict(zip(names, axes, strict=True))}
    )
    example = [torch.from_numpy(x) for x in inputs(*SHAPES[0])]
    torch.onnx.export(wrapper.eval(), (example,), path, input_names=names, dynamo=dynamo, **options)


def check(path, inputs):
    """The number of traces that bounded sizes took."""
    session, model = onnxruntime.InferenceSession(path), frit.onnx.load(path)
    dims = {"batch": frit.Dim("batch", max=4), "length": frit.Dim("length", max=20)}
    axes = [{i: dims[name] for i, name in each.items()} for each in varying_axes(inputs)]
    bounded = frit.compile(model.bounded(), dynamic_shapes=axes)
    for shape in SHAPES:
        given = inputs(*shape)
        expected = session.run(
            None, {port.name: x for port, x in zip(model.inputs, given, strict=True)}
        )[0]
        tolerances = 1e-3, 1e-4 * abs(expected).max()
        np.testing.assert_allclose(model(*given).numpy(), expected, *tolerances, strict=True)
        padded = bounded(*map(frit.tensor, given))[model.outputs[0].name].numpy()
        np.testing.assert_allclose(padded[: len(expected)], expected, *tolerances, strict=True)
    return bounded._traces.trace_count


def main(folder, pattern=""):
    warnings.simplefilter("ignore")
    Path(folder).mkdir(parents=True, exist_ok=True)
    failed = False
    for exporter in "script", "dynamo":
        for name, (make, inputs) in ARCHITECTURES.items():
            path = Path(folder, f"{name}_{exporter}.onnx")
            if not re.search(pattern, path.stem):
                continue
            try:
                if not path.exists():
                    export(make, inputs, path, exporter == "dynamo")
                print(f"{path.stem}: agrees, with {check(path, inputs)} bounded traces", flush=True)
            except (frit.Error, AssertionError) as error:
                failed = True
                print(f"{path.stem}: FAILS: {' '.join(str(error).split())[:400]}", flush=True)
            except Exception as error:
                print(
                    f"{path.stem}: PyTorch or ONNX Runtime refuses it: {str(error)[:100]!r}",
                    flush=True,
                )
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
