"""torch.compile with frit as its back end, judged by PyTorch's eager mode."""

import copy
import gc
import subprocess
import sys
import weakref
from pathlib import Path

import architectures
import frit
import numpy as np
import pytest
import safetensors.torch
import torch
from frit._torch import backend, weights
from torch import nn
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh():
    """It is the translation that is tested here, so the interpreter will do."""
    torch.manual_seed(0)
    torch.compiler.reset()
    frit.torch_report(reset=True)
    policy = frit.get_compile_policy()
    frit.set_compile_policy("never")
    yield
    frit.set_compile_policy(policy)


def compiled(function, **options):
    return torch.compile(function, backend=backend.compile, **options)


def test_the_entry_point_names_the_back_end():
    project = (Path(__file__).parents[3] / "pyproject.toml").read_text()
    assert f'torch_dynamo_backends]\nfrit = "{backend.__name__}:compile"' in project


def test_frit_imports_without_pytorch():
    program = "import sys; sys.modules['torch'] = None; import frit; assert not frit.torch_report()"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("network", [architectures.llama, architectures.unet])
def test_a_network_matches_in_training_and_inference(network):
    architectures.check_backend(network)


def test_results_have_the_strides_of_eager_mode_and_views_stay_views():
    def f(x, gaps, spread):
        y = x.sin()
        return y, y[1:, ::2].mT, x[0], gaps * 2 + spread, y.sum((2, 3), True)

    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    inputs = x, torch.randn(9, 8)[1::2, 2:5].T, torch.randn(5, 1)[2:].expand(3, 4)
    ours = compiled(f)(*inputs)
    assert_close(ours, f(*inputs), check_stride=True)
    assert ours[1].data_ptr() == ours[0][1].data_ptr() and ours[2].data_ptr() == x.data_ptr()
    assert not frit.torch_report()


@pytest.mark.parametrize("padding", [None, 3])
def test_tied_embeddings_get_both_gradients(padding):
    def f(table, tokens):
        return (nn.functional.embedding(tokens, table, padding).tanh() @ table.T).square().sum()

    table, tokens = torch.randn(50, 8, requires_grad=True), torch.tensor([[3, 7, 7], [0, 3, 49]])
    ours, theirs = (torch.autograd.grad(g(table, tokens), table) for g in (compiled(f), f))
    assert_close(ours, theirs, rtol=1e-4, atol=1e-3)


def test_no_argument_or_result_is_copied():
    f = compiled(lambda x, y: x * y)
    x, y = torch.randn(300, 200).T, torch.randn(200, 600)[:, ::2]
    f(x, y)
    frit.reset_stats()
    assert_close(f(x, y), x * y)
    assert (frit.stats()["kernels"], frit.stats()["allocations"]) == (1, 0)


def test_writes_to_inputs_reach_them():
    def f(cache, gaps, position, row):
        before = cache.sum()
        cache[position] = row
        gaps.mul_(2)
        return before, cache * 2, cache

    ours = [torch.randn(5, 3), torch.randn(4, 4), torch.tensor([2]), torch.randn(1, 3)]
    theirs = copy.deepcopy(ours)
    results = compiled(f)(ours[0], ours[1][:, 1], *ours[2:])
    assert_close(results, f(theirs[0], theirs[1][:, 1], *theirs[2:]))
    assert_close(ours, theirs)
    assert results[2] is ours[0]


def test_floats_at_odd_addresses_are_read_and_written():
    def f(w, total):
        total += w.detach().sum(0)
        return (w.T @ w).sum()

    def odd(count):
        return torch.frombuffer(bytearray(4 * count + 1), dtype=torch.float32, offset=1).normal_()

    ours = [odd(14)[2:].view(3, 4).T.requires_grad_(), odd(3)]
    theirs = [x.detach().clone().requires_grad_(x.requires_grad) for x in ours]
    compiled(f)(*ours).backward()
    f(*theirs).backward()
    assert_close((ours, ours[0].grad), (theirs, theirs[0].grad))


def test_what_frit_lacks_runs_in_pytorch_and_is_reported():
    def f(x):
        y = torch.special.bessel_j0(x.detach() * 2) + x.exp()
        if y.sum() > -100:  # A graph break.
            y = y * torch.view_as_real(torch.complex(y, x).conj().to(torch.complex128).exp())[:, 0]
        return y.square().sum()

    x = torch.randn(6, requires_grad=True)
    ours, theirs = compiled(f)(x), f(x)
    assert_close((ours, torch.autograd.grad(ours, x)), (theirs, torch.autograd.grad(theirs, x)))
    assert "aten.special_bessel_j0.default" in frit.torch_report(reset=True)
    assert not frit.torch_report()


def test_a_bad_index_is_an_error():
    with pytest.raises(IndexError, match="7"):
        compiled(lambda x, i: x[i] + 1)(torch.ones(3), torch.tensor([7]))


def test_changing_sizes_stop_making_graphs():
    def f(x, w):
        y = (x @ w).softmax(1).transpose(0, 1) / x.shape[1]
        return y.reshape(-1, 4)[1:] * torch.arange(y.numel() // 4 - 1)[:, None]

    fast, w = compiled(f), torch.randn(3, 4, requires_grad=True)
    for step, shape in enumerate([(2, 5), (3, 7), (4, 2), (9, 33), (2, 5), (5, 6)]):
        x = torch.randn(*shape, 3)
        with torch.compiler.set_stance("fail_on_recompile" if step > 1 else "default"):
            ours, theirs = fast(x, w), f(x, w)
        assert_close(ours, theirs, check_stride=True)
        assert_close(*(torch.autograd.grad(y.square().sum(), w) for y in (ours, theirs)))
    assert not frit.torch_report()


@torch.no_grad()
def test_a_growing_cache_is_planned_for_each_power_of_two_only():
    def attend(cache, new):
        cache = torch.cat([cache, new], 2)
        y = nn.functional.scaled_dot_product_attention(new, cache, cache)
        return cache, y / cache.shape[2], cache.shape[2] - 1

    fast, cache = compiled(attend, dynamic=True), torch.randn(2, 3, 33, 4)
    frit.reset_stats()
    for _ in range(40):
        new = torch.randn(2, 3, 1, 4)
        ours = fast(cache, new)
        assert_close(ours, attend(cache, new), check_stride=True)
        cache = ours[0]
    assert frit.stats()["plans"] == 3 and not frit.torch_report()


def test_draws_follow_the_seed_of_pytorch_and_the_gradient_has_the_same_mask():
    f, x = compiled(nn.Dropout(0.25)), torch.ones(4000, requires_grad=True)
    state = frit.get_rng_state().tolist()
    torch.manual_seed(1)
    first, second = f(x), f(x)
    torch.manual_seed(1)
    assert torch.equal(f(x), first) and not torch.equal(first, second)
    assert 0.22 < (first == 0).float().mean() < 0.28
    assert_close(torch.autograd.grad(first.sum(), x)[0], first)
    assert frit.get_rng_state().tolist() == state and not frit.torch_report()


def test_a_graph_may_be_retained_after_one_that_was_not():
    f, x = compiled(lambda x: (x @ x).sin().sum()), torch.randn(3, 3, requires_grad=True)
    (expected,), y = torch.autograd.grad(f(x), x), f(x)
    y.backward(retain_graph=True)
    y.backward()
    assert_close(x.grad, 2 * expected)


def test_an_optimisers_step_compiles():
    ours = [nn.Parameter(torch.randn(5)), nn.Parameter(torch.randn(2, 3))]
    theirs = copy.deepcopy(ours)
    steps = compiled(torch.optim.Adam(ours, foreach=True).step), torch.optim.Adam(theirs).step
    for _ in range(2):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = b.grad = torch.randn_like(a)
        for step in steps:
            step()
    assert_close(ours, theirs)
    assert not frit.torch_report()


def step(model):
    with torch.enable_grad():
        model(torch.randn(2, 40)).square().sum().backward()
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()


def replace_data(model):
    model[0].weight.data = torch.randn(48, 40)


CHANGES = [
    step,
    lambda model: model.load_state_dict({k: v * 2 for k, v in model.state_dict().items()}),
    lambda model: model[0].weight.data.add_(1),
    lambda model: model[0].weight.data[3].zero_(),
    lambda model: model[1].running_var.data.mul_(3),
    lambda model: model[0].weight.detach().numpy().fill(0.5),
    *[replace_data] * 5,
    lambda model: setattr(model[0], "weight", nn.Parameter(torch.randn(48, 40))),
]


@torch.no_grad()
def test_every_change_of_a_weight_is_seen():
    model = nn.Sequential(nn.Linear(40, 48), nn.BatchNorm1d(48)).eval()
    fast, x = compiled(model), torch.randn(32, 40)
    for change in CHANGES:
        for _ in range(3):
            before = fast(x)
        change(model)
        ours = fast(x)
        assert_close(ours, model(x), rtol=1e-4, atol=1e-4)
        assert not torch.equal(ours, before)


@pytest.mark.parametrize("share", [lambda w: w.numpy(), frit.from_dlpack])
@torch.no_grad()
def test_a_write_through_memory_that_was_lent_earlier_is_seen(share):
    model = nn.Linear(40, 48)
    lent, fast, x = share(model.weight.detach()), compiled(model), torch.randn(32, 40)
    for value in range(4):
        lent[:] = value
        assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4)


def test_a_live_loss_does_not_keep_weights_from_being_captured_but_a_loan_does():
    model, x = nn.Linear(40, 48), torch.randn(32, 40)
    fast, lent = compiled(model), frit.from_dlpack(torch.from_dlpack(torch.to_dlpack(model.bias)))
    loss = nn.functional.linear(x, model.weight).sum()
    loss.backward()
    with torch.inference_mode():
        for value in range(3):
            lent[:] = value
            assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4)
    assert [weights._address_of(p) in weights._by_address for p in model.parameters()] == [1, 0]


def from_safetensors(state, path):
    safetensors.torch.save_file(state, path)
    return safetensors.torch.load_file(path)


def from_archive(state, path):
    torch.save(state, path)
    return torch.load(path, mmap=True)


@pytest.mark.parametrize(
    ("load", "mode"), [(from_safetensors, torch.no_grad), (from_archive, torch.inference_mode)]
)
def test_weights_in_a_checkpoints_file_are_captured_and_their_changes_seen(load, mode, tmp_path):
    model = nn.Sequential(nn.Linear(40, 48), nn.BatchNorm1d(48)).eval()
    with mode():
        model.load_state_dict(load(model.state_dict(), tmp_path / "checkpoint"), assign=True)
        fast, x, weight = compiled(model), torch.randn(32, 40), model[0].weight
        assert not weight.untyped_storage().resizable()
        for change in CHANGES[mode is torch.inference_mode : 5]:
            for _ in range(2):
                assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4)
            assert model[0].weight is weight and weights._address_of(weight) in weights._by_address
            change(model)
        assert_close(fast(x), model(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("holder", ["state", "numpy"])
@torch.no_grad()
def test_a_mapped_weight_that_something_else_holds_stays_shared(holder, tmp_path):
    model, path = nn.Linear(40, 48, bias=False), tmp_path / "checkpoint"
    held = from_safetensors(model.state_dict(), path)["weight"]
    if holder == "numpy":
        held = np.memmap(path, np.uint8, "c")[-held.nbytes :].view(np.float32).reshape(48, 40)
    model.weight = nn.Parameter(torch.as_tensor(held))
    fast, x = compiled(model), torch.ones(32, 40)
    for value in range(3):
        held[:] = value
        assert_close(fast(x), torch.full((32, 48), 40.0 * value))


@torch.no_grad()
def test_weights_are_captured_without_being_moved_or_kept_alive():
    model = nn.Linear(40, 48)
    address, storage = model.weight.data_ptr(), weakref.ref(model.weight.untyped_storage())
    compiled(model)(torch.randn(32, 40))
    assert address in weights._by_address and model.weight.data_ptr() == address
    del model
    gc.collect()
    assert storage() is None and address not in weights._by_address


def test_spectra_and_conjugated_arguments_are_left_to_frit():
    def f(x, z):
        spectra = torch.stft(x, 16, 4, window=torch.hann_window(16), return_complex=True)
        mixed = torch.fft.ifft(spectra.conj() * z, norm="ortho")
        return torch.fft.irfft(mixed, dim=0).square().sum() + mixed.abs().sum()

    x, z = torch.randn(40, requires_grad=True), torch.randn(9, 1, dtype=torch.complex64).conj()
    frit.torch_report(reset=True)
    ours, theirs = compiled(f)(x, z), f(x, z)
    assert_close((ours, torch.autograd.grad(ours, x)), (theirs, torch.autograd.grad(theirs, x)))
    assert not frit.torch_report(reset=True)
