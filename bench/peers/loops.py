"""Formulas with a loop in the graph: `t.scan` is JAX's, and `t.while_loop` is PyTorch's."""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def oscillator_fit(t: Any) -> Function:
    """A driven, damped pendulum by Runge-Kutta, and the slope of its misfit by its parameters."""
    dt = 0.01

    def misfit(parameters: Any, observed: Any) -> Any:
        def rates(state: Any) -> Any:
            gravity, friction, drive = parameters[0], parameters[1], parameters[2]
            return t.stack([state[1], -gravity * t.sin(state[0]) - friction * state[1] + drive])

        def advance(state: Any, angle: Any) -> Any:
            k1 = rates(state)
            k2 = rates(state + dt / 2 * k1)
            k3 = rates(state + dt / 2 * k2)
            k4 = rates(state + dt * k3)
            state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            return state, (state[0] - angle) ** 2

        return t.scan(advance, t.full_like(parameters[:2], 0.5), observed)[1].mean()

    gradient: Function = t.func.grad(misfit)
    return gradient


def kalman_grad(t: Any) -> Function:
    """The slope of a Kalman filter's squared innovations by its transition matrix."""

    def surprise(motion: Any, sensor: Any, drift: Any, noise: Any, readings: Any) -> Any:
        def update(belief: Any, reading: Any) -> Any:
            mean = motion @ belief[0]
            spread = motion @ belief[1] @ motion.T + drift
            gain = t.linalg.solve(sensor @ spread @ sensor.T + noise, sensor @ spread).T
            innovation = reading - sensor @ mean
            belief = mean + gain @ innovation, spread - gain @ sensor @ spread
            return belief, (innovation * innovation).sum()

        return t.scan(update, (drift[0], drift), readings)[1].mean()

    gradient: Function = t.func.grad(surprise)
    return gradient


def lstm_grad(t: Any) -> Function:
    def energy(input_weights: Any, hidden_weights: Any, sequence: Any) -> Any:
        width = hidden_weights.shape[0]

        def cell(state: Any, x: Any) -> Any:
            hidden, memory = state
            gates = x @ input_weights + hidden @ hidden_weights
            keep, admit, new, show = (gates[:, i * width : (i + 1) * width] for i in range(4))
            memory = t.sigmoid(keep) * memory + t.sigmoid(admit) * t.tanh(new)
            hidden = t.sigmoid(show) * t.tanh(memory)
            return (hidden, memory), hidden

        blank = t.zeros_like(sequence[0])
        return (t.scan(cell, (blank, blank), sequence)[1] ** 2).mean()

    gradient: Function = t.func.grad(energy, argnums=(0, 1))
    return gradient


def selective_scan(t: Any) -> Function:
    """The recurrence of a Mamba layer, in which each channel has a few decaying states."""

    def layer(rates: Any, *sequences: Any) -> Any:
        def advance(states: Any, token: Any) -> Any:
            interval, signal, into, out_of = token
            states = t.exp(interval[:, None] * rates) * states + (interval * signal)[:, None] * into
            return states, (states * out_of).sum(-1)

        return t.scan(advance, t.zeros_like(rates), sequences)[1]

    return layer


def kepler(t: Any) -> Function:
    """Kepler's equation for many orbits. Each takes as many of Newton's steps as it needs."""

    def solve(mean_anomaly: Any, eccentricity: Any) -> Any:
        def residual(angle: Any) -> Any:
            return angle - eccentricity * t.sin(angle) - mean_anomaly

        def improve(angle: Any) -> Any:
            return (angle - residual(angle) / (1 - eccentricity * t.cos(angle)),)

        guess = t.full_like(mean_anomaly, 3.14)
        return t.while_loop(lambda angle: abs(residual(angle)) > 1e-12, improve, (guess,))[0]

    orbits: Function = t.func.vmap(solve)
    return orbits


def conjugate_gradient(t: Any) -> Function:
    """Solves (0.01 - Laplacian) u = source, on a grid whose edges wrap around."""

    def operator(u: Any) -> Any:
        result = 4.01 * u
        for axis, shift in (0, 1), (0, -1), (1, 1), (1, -1):
            result = result - t.roll(u, shift, axis)
        return result

    def iterate(u: Any, residual: Any, direction: Any, error: Any) -> Any:
        image = operator(direction)
        stride = error / (direction * image).sum()
        residual = residual - stride * image
        remaining = (residual * residual).sum()
        return u + stride * direction, residual, residual + remaining / error * direction, remaining

    def solve(source: Any) -> Any:
        start = t.zeros_like(source), source, source, (source * source).sum()
        return t.while_loop(lambda *state: state[-1] > 1e-16, iterate, start)[0]

    return solve
