"""Complex tensors as objects: their memory, their files, and the transforms around them. The
differential test judges their arithmetic."""

import pickle

import frit
import numpy as np
import pytest
import torch

Z = np.array([[1 + 2j, -3j, 0.5], [-1 - 1j, 2, 4 - 0.25j]], np.complex64)


@pytest.fixture(autouse=True)
def without_a_compiler(interpreted):
    pass


def same(actual, expected):
    if torch.is_tensor(expected):
        expected = expected.detach().resolve_conj().numpy()
    np.testing.assert_allclose(actual.detach().numpy(), expected, 1e-5, 1e-6, strict=True)


def test_numbers_keep_their_kind_and_never_widen():
    assert frit.tensor([1j, 2]).dtype is frit.complex64
    assert frit.full((2,), 1 - 1j).tolist() == [1 - 1j] * 2
    assert complex(frit.tensor(2.0) * 1j) == 2j
    assert (frit.ones(2, dtype=frit.float64) * 0.1j).tolist() == [0.1j] * 2
    assert (frit.ones(2, dtype=frit.int32) + 1j).dtype is frit.complex64
    assert (frit.tensor(Z) + frit.ones(3, dtype=frit.float64)).dtype is frit.complex128
    assert (frit.ones(2) * frit.tensor(1j, dtype=frit.complex128)).dtype is frit.complex64


def test_parts_are_views_and_earlier_readers_keep_their_values():
    z, expected = frit.tensor(Z), Z.copy()
    doubled = z * 2
    for each in z, expected:
        each.real[0] = 7
        each.imag *= -1
        each[1, 1:] += 1j
        each.T[0] *= 1j
    same(z, expected)
    same(doubled, Z * 2)
    pairs = frit.zeros(3, 2)
    frit.view_as_complex(pairs)[1] = 2 + 3j
    assert pairs.tolist() == [[0, 0], [2, 3], [0, 0]]
    assert z.T.stride() == (1, 3) and frit.view_as_real(z.T).stride() == (2, 6, 1)


def test_memory_is_shared_with_numpy_and_pytorch():
    array = Z.copy()
    z = frit.from_numpy(array[:, ::-2])
    z.mul_(1j)
    assert array[0, 0] == -2 + 1j and array[0, 1] == -3j
    torch.from_dlpack(z := frit.tensor(Z.astype(np.complex128)))[1, 1] = 9j
    assert z[1, 1].item() == 9j
    same(pickle.loads(pickle.dumps(z)), z.numpy())


def test_files_keep_every_number(tmp_path):
    for array in Z, np.asfortranarray(Z.astype(">c16")):
        np.save(tmp_path / "theirs.npy", array)
        frit.save(frit.load(tmp_path / "theirs.npy"), tmp_path / "ours.npy")
        assert (np.load(tmp_path / "ours.npy") == array).all()
    frit.save({"z": frit.tensor(Z).T}, tmp_path / "z.safetensors")
    same(frit.load(tmp_path / "z.safetensors")["z"], Z.T)
    with pytest.raises(frit.Error, match="safetensors has no c128"):
        frit.save({"z": frit.tensor(Z).cdouble()}, tmp_path / "wide.safetensors")


def test_it_prints_both_parts():
    assert repr(frit.tensor([1.5 + 2j, 0.25 - 3.5j])) == "tensor([   1.5+2j, 0.25-3.5j], c64[2])"


@pytest.mark.parametrize(
    "call",
    [frit.relu, frit.floor, frit.amax, frit.sort, frit.sign, frit.fft.rfft, lambda z: z < z]
    + [lambda z: z.softmax(0), frit.cov, frit.func.jacrev(frit.exp), lambda z: z.to_sparse()],
)
def test_what_is_only_for_reals_says_so(call):
    with pytest.raises(frit.Error, match="does not take complex tensors"):
        call(frit.tensor(Z))


def test_an_imaginary_part_is_dropped_only_by_a_cast():
    x = frit.zeros(2, 3)
    for write in x.copy_, x.add_, lambda z: x.__setitem__(0, z[0]), lambda z: x.fill_(1j):
        with pytest.raises(frit.Error, match="c64|c128"):
            write(frit.tensor(Z))
    same(frit.tensor(Z).float(), Z.real)


def loss(t, z):
    return (t.exp(z * 0.3j) @ z.mH).abs().sum() + z.imag[0, 0]


def test_backward_follows_pytorch_plain_and_compiled():
    expected = torch.func.grad(lambda z: loss(torch, z))(torch.tensor(Z))
    for function in (plain := lambda z: loss(frit, z * 1)), frit.compile(plain):
        z = frit.tensor(Z, requires_grad=True)
        function(z).backward()
        same(z.grad, expected)
    with pytest.raises(frit.Error, match="the loss must be real"):
        z.sum().backward()


def test_a_cross_product_conjugates_nothing():
    same(frit.linalg.cross(frit.tensor(Z[0]), frit.tensor(Z[1])), np.cross(Z[0], Z[1]))


def test_vmap_maps_over_any_axis():
    def spread(t):
        return t.vmap(lambda z: t.outer(z, z.conj()), in_dims=-1, out_dims=-1)(t.tensor(Z))

    same(spread(frit), spread(torch))


def test_a_compiled_function_reads_writes_and_returns_them():
    total = frit.zeros(3, dtype=frit.complex64)

    @frit.compile
    def step(z, turn):
        total.add_(z.sum(0))
        return z.mul_(turn)[1], z.real + 1

    for turn in 1j, -1j:
        row, real = step(z := frit.tensor(Z.T.copy()).T, turn)
        same(z, Z * turn), same(row, Z[1] * turn), same(real, (Z * turn).real + 1)
    same(total, 2 * Z.sum(0))


def test_dynamic_sizes_reach_them():
    def function(z):
        return (z[1:] * z.flip(0)[:-1]).reshape(-1), z.mean(0)

    compiled = frit.compile(function, dynamic_shapes=[{0: frit.Dim("rows", min=2, max=8)}])
    for z in frit.tensor(Z), frit.tensor(Z).repeat(3, 1):
        for ours, plain in zip(compiled(z), function(z), strict=True):
            same(ours, plain.numpy())


def test_loops_and_branches_carry_them():
    z = frit.tensor(Z, requires_grad=True)
    last, each = frit.scan(lambda h, row: (h * 0.5j + row,) * 2, z[0], z)
    same(each[0], Z[0] * (1 + 0.5j))
    same(
        frit.cond(last.real.sum() > 1e9, lambda: last, lambda: last * 1j),
        (last * 1j).detach().numpy(),
    )
    last.real.sum().backward()
    same(z.grad, np.array([[-0.25 - 0.5j] * 3, [1] * 3], np.complex64))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_a_compiled_write_of_every_second_element_leaves_the_others(dtype):
    frit.set_compile_policy("always")  # The fixture puts it back.
    expected = np.ones((3, 151, 2), dtype)
    pairs, part = frit.tensor(expected), np.arange(450).reshape(3, 150).astype(dtype)
    pairs[:, :150, 1] = frit.tensor(part)
    expected[:, :150, 1] = part
    assert (pairs.numpy() == expected).all()
