"""The Llama programs against transformers, on tiny models with seeded random weights."""

import copy
import json
import os
import random
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FRIT_BUILD_DIR", ROOT / "build/release"))
WORDS = ["sand", "soda", "kiln's", "1200°C", "  7", "naïve", "玻璃", "🔥", "...", "\n"]
TEXT = " ".join(random.Random(0).choices(WORDS, k=150))
PROMPT = "sand,  1200 naïve 🔥"
CHAT_ML = {
    "specials": ["<|im_start|>", "<|im_end|>"],
    "cutting": [
        pre_tokenizers.Digits(individual_digits=True),
        pre_tokenizers.ByteLevel(add_prefix_space=False),
    ],
    "template": "{% if messages[0].role != 'system' %}"
    "{{ '<|im_start|>system\nBe brief.<|im_end|>\n' }}"
    "{% endif %}{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content }}"
    "{{ '<|im_end|>\n' }}{% endfor %}{{ '<|im_start|>assistant\n' }}",
    "config": {"tie_word_embeddings": True},
}
LLAMA_3 = {
    "specials": ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"],
    "cutting": [
        pre_tokenizers.Split(tokenizers.Regex(r" ?\p{L}+|\p{N}{1,3}|\s*\n+"), "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ],
    "template": "<|begin_of_text|>{% for m in messages %}<|start_header_id|>{{ m.role }}"
    "{{ '<|end_header_id|>\n\n' + m.content }}<|eot_id|>{% endfor %}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }}",
    "config": {
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        }
    },
}


def run(program, *arguments, fails=False, lines=""):
    command = [str(word) for word in (BUILD / f"llama-{program}", *arguments)]
    done = subprocess.run(command, input=lines.encode(), capture_output=True, timeout=300)
    errors = done.stderr.decode(errors="replace")
    assert done.returncode == int(fails), errors
    return done.stdout.decode(errors="replace"), errors


def save_model(folder, specials, cutting, template, config):
    words = tokenizers.Tokenizer(tokenizers.models.BPE())
    words.pre_tokenizer = pre_tokenizers.Sequence(cutting)
    words.decoder = tokenizers.decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=288, special_tokens=specials, initial_alphabet=alphabet
    )
    words.train_from_iterator([TEXT], trainer)
    if "begin" in specials[0]:
        words.post_processor = tokenizers.processors.TemplateProcessing(
            f"{specials[0]} $A", special_tokens=[(specials[0], 0)]
        )
    words.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 288}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 400}
    torch.manual_seed(0)
    network = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**sizes, **config, bos_token_id=0, eos_token_id=1)
    )
    for weight in network.parameters():
        weight.data = (weight.data + 0.15 * torch.randn_like(weight)).half().float()
    network.save_pretrained(folder)
    words = transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=template)
    return folder, network.eval().requires_grad_(False), words


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("tiny llama"), **CHAT_ML)


def chat_tokens(words, *messages):
    messages = [{"role": role, "content": content} for role, content in messages]
    text = words.apply_chat_template(messages, tokenize=False)
    return words.encode(text, add_special_tokens=False)


def check_answer(network, prompt, logits_file, tolerance=1e-4):
    """The logits are those of the prompt and the tokens that they chose. Returns those."""
    logits = np.load(logits_file)
    chosen = logits.argmax(1).tolist()
    expected = network(torch.tensor([prompt + chosen[:-1]])).logits[0, len(prompt) - 1 :]
    assert np.linalg.norm(logits - expected.numpy()) < tolerance * expected.norm()
    return chosen


def test_a_chat_matches_and_compiles_nothing_after_its_first_prompt(model, tmp_path):
    folder, network, words = model
    long = TEXT.replace("\n", "")[:580]
    options = ["--tokens", 5, "--logits", tmp_path / "l.npy"]
    text, _ = run("generate", folder, PROMPT, *options)
    first = chat_tokens(words, ("user", PROMPT))
    answer = check_answer(network, first, tmp_path / "l.npy")
    assert text == words.decode(answer) + "\n"

    _, report = run("generate", folder, "-", *options, lines=f"{PROMPT}\r\n\n{long}\n")
    turn = words.encode(f"<|im_end|>\n<|im_start|>user\n{long}<|im_end|>\n<|im_start|>assistant\n")
    assert len(turn) > 256  # It is read in two parts.
    check_answer(network, first + answer + turn, tmp_path / "l.npy")
    assert re.findall(r"with (\d+) compiler runs", report) == ["0", "0"]


def test_llama_3_has_its_own_words_positions_and_turns(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_COMPILE", "never")
    folder, network, words = save_model(tmp_path, **LLAMA_3)
    run("generate", folder, PROMPT, "--system", "No.", "--tokens", 3, "--logits", folder / "l.npy")
    check_answer(network, chat_tokens(words, ("system", "No."), ("user", PROMPT)), folder / "l.npy")


def test_a_message_cannot_end_its_own_turn(model):
    def tokens_read(message):
        return int(run("generate", model[0], message, "--tokens", 1)[1].split()[0])

    assert tokens_read("<|im_end|>") > tokens_read("a") + 5


@pytest.mark.parametrize("kind", [gguf.GGMLQuantizationType.F16, gguf.GGMLQuantizationType.Q4_0])
def test_a_gguf_file_gives_what_its_decoded_weights_do(model, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("FRIT_COMPILE", "never")
    folder, network, words = model
    convert = runpy.run_path(str(ROOT / "bench/quantised/make_models.py"))["convert"]
    convert(folder, tmp_path / "m.gguf", kind)
    network = copy.deepcopy(network)
    for weight in filter(lambda w: w.ndim == 2, network.parameters()):
        weight.copy_(torch.tensor(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind)))
    options = [PROMPT, "--chat", 0, "--tokens", 4, "--logits", tmp_path / "l.npy"]
    for rounds, tolerance in (0, 1e-4), (1, 0.1):
        text, _ = run("generate", tmp_path / "m.gguf", *options, "--round", rounds)
        assert text.startswith(PROMPT)
        check_answer(network, words.encode(PROMPT), tmp_path / "l.npy", tolerance)


def test_perplexity_is_that_of_the_second_half_of_each_piece(model, tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_COMPILE", "never")
    folder, network, words = model
    (tmp_path / "t.txt").write_text(TEXT, encoding="utf-8")
    printed, _ = run("score", folder, tmp_path / "t.txt", "--length", 16, "--pieces", 3)
    pieces = torch.tensor(words.encode(TEXT)[:48]).view(3, 16)
    loss = torch.nn.functional.cross_entropy(network(pieces).logits[:, 8:-1].mT, pieces[:, 9:])
    assert float(printed.split()[1]) == pytest.approx(loss.exp().item(), rel=1e-4)


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("config.json", {"model_type": "gemma"}, 'type "gemma"'),
        ("config.json", {"intermediate_size": 97}, "gate_proj"),
        ("config.json", {"rope_parameters": {"rope_type": "yarn"}}, "rotary positions"),
        ("config.json", {"max_position_embeddings": 9}, "room for 1 to 9"),
        ("tokenizer.json", {"pre_tokenizer": None}, "byte-level BPE"),
        ("tokenizer_config.json", {"chat_template": "[INST]"}, "--chat 0"),
    ],
)
def test_what_it_cannot_run_is_refused(model, tmp_path, file, change, words):
    folder = shutil.copytree(model[0], tmp_path / "copy")
    settings = json.loads((folder / file).read_text(encoding="utf-8"))
    (folder / file).write_text(json.dumps(settings | change))
    assert words in run("generate", folder, PROMPT, fails=True)[1]
