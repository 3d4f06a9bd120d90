"""The GPT-2 programs against transformers, on a tiny model with seeded random weights."""

import importlib.util
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tokenizers
import torch
import transformers

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FRIT_BUILD_DIR", ROOT / "build/release"))
spec = importlib.util.spec_from_file_location("gpt2_compare", ROOT / "examples/gpt2/compare.py")
peer = importlib.util.module_from_spec(spec)
spec.loader.exec_module(peer)

WORDS = [
    "sand",
    "soda",
    "lime",
    "kiln's",
    "they'll",
    "1200°C",
    "naïve",
    "玻璃",
    "🔥",
    "...",
    "\n",
    " ",
]
PROMPT = "sand and soda, in the kiln's 🔥"
TRAINING = ["--batch", 2, "--length", 16]


def run(program, *arguments, fails=False):
    command = [str(word) for word in (BUILD / f"gpt2-{program}", *arguments)]
    done = subprocess.run(command, capture_output=True, timeout=300, check=False)
    errors = done.stderr.decode(errors="replace")
    assert done.returncode == int(fails), errors
    return done.stdout.decode(errors="replace"), errors


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny gpt2")
    text = " ".join(random.Random(0).choices(WORDS, k=120))
    (folder / "text.txt").write_text(text, encoding="utf-8")
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([text], 290, special_tokens=["<|endoftext|>"])
    tokenizer.save_model(str(folder))
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 3, "n_embd": 24, "n_positions": 100, "vocab_size": 290}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    network = transformers.GPT2LMHeadModel(config)
    for weight in network.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    network.save_pretrained(folder)
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """Sends the programs to each device in turn. CUDA is the stand-in for the driver."""
    stand_in = BUILD.resolve() / "libfrit_stand_in.so"
    if request.param == "cuda" and not stand_in.exists():
        pytest.skip("built without the CUDA toolkit")
    for variable in ("FRIT_CUDA_DRIVER", "FRIT_NVRTC", "FRIT_CUBLASLT"):
        monkeypatch.setenv(variable, str(stand_in))
    return ["--device", request.param]


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "model")


def test_tokens_match_however_the_files_were_saved(model, copy):
    text = "They'll  fuse\t1200°C\n\n sand!<|endoftext|>\u00a0玻璃 🔥🔥 kiln'S   \n"
    (copy / "text.txt").write_text(text, encoding="utf-8")
    for name in ("text.txt", "merges.txt", "vocab.json"):
        saved = (copy / name).read_bytes().replace(b"\n", b"\r\n")
        (copy / name).write_bytes(b"\xef\xbb\xbf" + saved)
    output, _ = run("tokenize", copy, copy / "text.txt")
    assert [int(line) for line in output.split()] == peer.encode(model, text)


@pytest.mark.parametrize(
    ("contents", "words"),
    [("sand é".encode("latin-1"), "not UTF-8 at byte 5"), ("sand".encode("utf-16"), "as UTF-8")],
)
def test_text_in_another_encoding_is_refused(model, tmp_path, contents, words):
    (tmp_path / "text.txt").write_bytes(contents)
    assert words in run("tokenize", model, tmp_path / "text.txt", fails=True)[1]


def test_greedy_text_matches_and_compiles_nothing_as_it_grows(model, tmp_path, device):
    text, report = run("generate", model, PROMPT, *device, "--logits", tmp_path / "l.npy")
    expected, _ = peer.torch_generate(model, PROMPT, 50)
    np.testing.assert_allclose(np.load(tmp_path / "l.npy"), expected, atol=1e-4)
    tokenizer = transformers.GPT2Tokenizer.from_pretrained(model)
    assert text == PROMPT + tokenizer.decode(expected.argmax(1)) + "\n"
    assert "with 0 compiler runs" in report


def test_sampling_follows_its_seed(model):
    def sample(seed):
        return run("generate", model, PROMPT, "--top-k", 5, "--seed", seed)[0]

    assert sample(1) == sample(1) != sample(2)


def train(model, steps, *more):
    output, _ = run("finetune", model, model / "text.txt", *TRAINING, "--steps", steps, *more)
    return peer.steps_printed(output)[0]


def test_ten_losses_match(model, device):
    expected, _ = peer.torch_finetune(model, model / "text.txt", 10, 2, 16)
    np.testing.assert_allclose(train(model, 10, *device), expected, rtol=1e-5)


def test_resuming_changes_nothing_and_the_checkpoint_generates(model, tmp_path):
    file = tmp_path / "saved.safetensors"
    in_parts = train(model, 4, "--checkpoint", file) + train(model, 10, "--checkpoint", file)
    assert in_parts == train(model, 10)
    assert run("generate", model, PROMPT, "--weights", file)[0].startswith(PROMPT)


def test_a_stored_checkpoint_of_version_1_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/gpt2-checkpoint-1", tmp_path / "stored")
    tokens = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    options = ["--learning-rate", 0.1, "--checkpoint", folder / "checkpoint.safetensors"]
    printed_by_that_release = [5.303124, 4.671075, 4.572195]
    np.testing.assert_allclose(train(folder, 5, *options), printed_by_that_release, rtol=1e-4)


def test_a_checkpoint_of_another_version_is_refused_and_kept(model, tmp_path):
    weights, file = safetensors.numpy.load_file(model / "model.safetensors"), tmp_path / "saved"
    safetensors.numpy.save_file(weights, file, {"frit_gpt2_checkpoint": "2"})
    before = file.read_bytes()
    arguments = [model, model / "text.txt", *TRAINING, "--checkpoint", file]
    assert "version 2, not 1" in run("finetune", *arguments, fails=True)[1]
    assert file.read_bytes() == before


@pytest.mark.parametrize("missing", [True, False])
def test_a_missing_or_misshapen_weight_is_named(copy, missing):
    name = "transformer.h.1.mlp.c_fc.weight"
    weights = safetensors.numpy.load_file(copy / "model.safetensors")
    weight = weights.pop(name)
    if not missing:
        weights[name] = weight.T.copy()
    safetensors.numpy.save_file(weights, copy / "model.safetensors")
    assert name in run("generate", copy, PROMPT, fails=True)[1]


def test_requests_that_do_not_fit_are_refused(model):
    assert "context is 100" in run("generate", model, PROMPT, "--tokens", 100, fails=True)[1]
    arguments = [model, model / "text.txt", "--length", 100]
    assert "too few for a batch of 4 x 100" in run("finetune", *arguments, fails=True)[1]


@pytest.mark.parametrize(
    ("name", "words"), [("absent/saved", "absent/saved: No such file"), ("run.pt", "write .pt")]
)
def test_a_checkpoint_that_cannot_be_written_is_refused_before_training(
    model, tmp_path, name, words
):
    arguments = [model, model / "text.txt", *TRAINING, "--checkpoint", tmp_path / name]
    output, errors = run("finetune", *arguments, fails=True)
    assert not output
    assert words in errors
