"""Programs that use autograd and the function transforms give in frit what they give in PyTorch."""

import frit
import numpy as np
import pytest
import torch
import torch.utils.checkpoint

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def draw(t, *shape):
    return t.tensor(np.random.default_rng(shape).standard_normal(shape))


def network(t):
    return lambda weights, x: t.tanh(x @ weights["w"] + weights["b"]).square().sum()


def weights_for(t):
    return {"w": draw(t, 3, 4), "b": draw(t, 4)}


@program
def backward_accumulates_into_grad(t):
    x, unused = draw(t, 3).requires_grad_(), draw(t, 2).requires_grad_()
    (x * x).sum().backward()
    x.sin().backward(draw(t, 3))
    return x.grad, unused.grad is None, x.grad.requires_grad, x.is_leaf, (x * 2).is_leaf


@program
def gradients_of_two_variables_do_not_share_memory(t):
    x, y = draw(t, 3).requires_grad_(), draw(t, 3).requires_grad_()
    (x + y).square().sum().backward()
    x.grad.zero_()
    return x.grad, y.grad


@program
def training_loop_updates_in_place(t):
    weights = {name: each.requires_grad_() for name, each in weights_for(t).items()}
    for _ in range(3):
        network(t)(weights, draw(t, 5, 3)).backward()
        with t.no_grad():
            for each in weights.values():
                each -= 0.1 * each.grad
                each.grad = None
    return weights


@program
def grad_modes_nest_and_decorate(t):
    x = draw(t, 2).requires_grad_()
    with t.no_grad():
        with t.enable_grad():
            inner = x * 2
        outer = x * 2
    decorated = t.no_grad()(lambda: x * 2)()
    return inner.requires_grad, outer.requires_grad, decorated.requires_grad, t.is_grad_enabled()


@program
def autograd_grad_is_differentiable(t):
    x = draw(t, 3).requires_grad_()
    (first,) = t.autograd.grad((x**3).sum(), x, create_graph=True)
    return first, t.autograd.grad(first, [x], t.ones_like(x))


@program
def grad_takes_trees_argnums_and_aux(t):
    def loss(weights, x, scale):
        return network(t)(weights, x) * scale, {"x": x * 2}

    arguments = weights_for(t), draw(t, 5, 3)
    both = t.func.grad_and_value(loss, has_aux=True)(*arguments, scale=2)
    return t.func.grad(loss, (0, 1), has_aux=True)(*arguments, scale=3), both


@program
def transforms_work_under_no_grad(t):
    with t.no_grad():
        x = draw(t, 5, 3)
        return t.func.grad(network(t))(weights_for(t), x), t.func.vmap(t.sin)(x)


@program
def detach_and_no_grad_inside_vmap_still_map(t):
    def f(x):
        with t.no_grad():
            doubled = x * 2
        return doubled + x.detach() * x

    x = draw(t, 4, 3)
    return t.func.vmap(f)(x), t.func.grad(lambda x: t.func.vmap(f)(x).sum())(x)


@program
def vjp_and_jvp_take_trees(t):
    def f(weights, x):
        return {"y": x @ weights["w"], "b": weights["b"].exp()}

    primals = weights_for(t), draw(t, 5, 3)
    result, pull_back = t.func.vjp(f, *primals)
    return pull_back(result), t.func.jvp(f, primals, primals)


@program
def jacobians_and_hessians_nest_like_their_arguments(t):
    def f(x, y):
        return t.outer(x, y).sin(), x.sum() * y

    x, y = draw(t, 2), draw(t, 3)
    hessian = t.func.hessian(lambda x, y: f(x, y)[0].sum(), (0, 1))(x, y)
    return t.func.jacfwd(f, (0, 1))(x, y), t.func.jacrev(f, 1)(x, y), hessian


@program
def per_example_gradients(t):
    return t.func.vmap(t.func.grad(network(t)), (None, 1), -1)(weights_for(t), draw(t, 3, 6))


@program
def third_derivative(t):
    return t.func.grad(t.func.jacfwd(t.func.grad(lambda x: t.sin(x * x))))(draw(t, 1)[0])


@program
def inner_derivative_does_not_confuse_the_outer(t):
    def outer(x):
        return x * t.func.grad(lambda y: x * y * y)(x)

    return t.func.grad(outer)(draw(t, 1)[0])


@program
def checkpoint_keeps_gradients(t):
    x, w = draw(t, 2, 3).requires_grad_(), draw(t, 3, 3).requires_grad_()
    y = t.utils.checkpoint.checkpoint(lambda x, n: (x @ w).tanh() * n, x, 2, use_reentrant=False)
    y.sum().backward()
    return x.grad, w.grad


@program
def function_class_supplies_its_own_backward(t):
    class Scaled(t.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.save_for_backward(x)
            ctx.factor = factor
            return x.round()

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.saved_tensors[0] * ctx.factor, None

    x = draw(t, 4).requires_grad_()
    y = Scaled.apply(x.exp(), 3)
    t.linalg.vector_norm(y + 1, 3).backward()
    return y.detach(), x.grad


@program
def gradient_reaches_the_values_of_a_sparse_tensor(t):
    values = draw(t, 3).requires_grad_()
    matrix = t.sparse_coo_tensor([[0, 1, 0], [2, 0, 2]], values, (2, 3))
    (t.sparse.mm(matrix, draw(t, 3, 2)).square().sum() + t.sparse.sum(matrix)).backward()
    return values.grad


def assert_alike(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(torch.from_dlpack(ours.detach()), theirs)
    elif isinstance(theirs, dict | tuple | list):
        assert (type(ours), len(ours)) == (type(theirs), len(theirs))
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_alike(ours[key], theirs[key])
    else:
        assert ours == theirs


@pytest.mark.parametrize("run", PROGRAMS)
def test_program_agrees_with_pytorch(run, reference):
    assert_alike(run(frit), run(torch))


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_optimisers_follow_pytorch(name, reference):
    ours, theirs = draw(frit, 5), draw(torch, 5)
    state = frit.zeros_like(ours), frit.zeros_like(ours)
    settings = {"lr": 0.1, "weight_decay": 0.2} | ({"momentum": 0.9} if name == "SGD" else {})
    optimiser = getattr(torch.optim, name)([theirs], **settings)
    for step in range(1, 4):
        theirs.grad = theirs.cos()
        optimiser.step()
        if name == "SGD":
            frit.optim.sgd_(ours, ours.cos(), state[0], **settings)
        else:
            frit.optim.adamw_(ours, ours.cos(), *state, step, **settings)
    assert_alike(ours, theirs)


def test_custom_rules_replace_the_derivative_in_both_modes(reference):
    x = frit.tensor([0.4, 1.6])
    by_tangent = frit.func.custom_jvp(frit.round, lambda inputs, y, dx: dx[0] * inputs[0])
    by_cotangent = frit.func.custom_vjp(frit.round, lambda inputs, y, dy: (dy * inputs[0],))
    for f in (by_tangent, by_cotangent):
        assert f(x).tolist() == [0, 2]
        for jacobian in (frit.func.jacfwd, frit.func.jacrev):
            assert jacobian(f)(x).equal(x.diag())


@pytest.mark.parametrize("f", [lambda x: x if x.sum() > 1 else -x, lambda x: x[x > 1].sum()])
def test_vmap_refuses_what_depends_on_the_values_of_one_example(f, reference):
    with pytest.raises(frit.Error, match="vmap"):
        frit.vmap(f)(frit.arange(4.0).view(2, 2))


def test_mismatched_structures_are_refused(reference):
    x = frit.ones(2)
    with pytest.raises(ValueError, match="tangents"):
        frit.func.jvp(frit.add, (x, x), (x,))
    with pytest.raises(ValueError, match="in_dims"):
        frit.vmap(frit.add, (0,))(x, x)
    with pytest.raises(ValueError, match="argnums"):
        frit.func.grad(frit.sum, 1)(x)


def test_many_small_slices_of_a_large_tensor_have_pytorch_s_derivatives(interpreted):
    def derivatives(t, x):
        def loss(x):
            y = x.sqrt()
            parts = [*y.unbind(1)[1:9], *y.flatten().split(999)[1:5], y[:, 1::64].flip(1), y[1, 3]]
            return sum(part.sin().sum() for part in parts) + y[:, 7:].sum()

        gradient = t.func.grad(loss)
        second = t.func.grad(lambda x: gradient(x).square().sum())
        return gradient(x), second(x), t.vmap(gradient)(t.stack([x, x * 2]))

    x = np.random.default_rng(0).uniform(1, 2, (2, 128, 256))
    ours, theirs = (derivatives(t, t.tensor(x)) for t in (frit, torch))
    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(actual.detach().numpy(), expected.numpy(), 1e-9, 1e-12)
