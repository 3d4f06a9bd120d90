#!/usr/bin/env python3
"""Swings a pendulum up by model-predictive control, with a network for its dynamics.

frit trains the network on recorded motion, and exports the dynamics over the whole horizon. IPOPT
then plans each step through CasADi, with that export's sparse Jacobian and exact Hessian.
"""

import argparse
import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import casadi
import frit
import numpy as np

DT, HORIZON, STEPS, WIDTH = 0.1, 30, 60, 32
MOST_TORQUE, MOST_SPEED = 4.0, 8.0  # Holding the pendulum level would take a torque of 9.81.

Dynamics = Callable[[frit.Tensor, frit.Tensor], frit.Tensor]


def plant(angle: Any, speed: Any, torque: Any) -> Any:
    """The real pendulum one step later. The controller never sees this formula."""
    for _ in range(20):
        speed = speed + DT / 20 * (torque - 9.81 * np.sin(angle) - 0.05 * speed * abs(speed))
        angle = angle + DT / 20 * speed
    return np.stack([angle, speed], -1)


def learn() -> Dynamics:
    bounds = np.array([math.pi, MOST_SPEED, MOST_TORQUE])
    recorded = np.random.default_rng(0).uniform(-bounds, bounds, (256, 3))
    states, torques, later = map(frit.tensor, (recorded[:, :2], recorded[:, 2], plant(*recorded.T)))
    frit.manual_seed(0)
    shapes = (5, WIDTH), (WIDTH, WIDTH), (WIDTH, 2)
    layers = [(frit.randn(s, dtype=frit.float64) / s[0] ** 0.5).requires_grad_() for s in shapes]
    moments = [(frit.zeros_like(w), frit.zeros_like(w)) for w in layers]

    def dynamics(states: frit.Tensor, torques: frit.Tensor) -> frit.Tensor:
        angle, speed = states.unbind(1)
        seen = [angle.sin(), angle.cos(), speed / MOST_SPEED, torques / MOST_TORQUE]
        hidden = (frit.stack([*seen, frit.ones_like(angle)], 1) @ layers[0]).tanh()
        return states + (hidden @ layers[1]).tanh() @ layers[2]

    @frit.compile
    def train(step: frit.Tensor, rate: float) -> frit.Tensor:
        loss = (dynamics(states, torques) - later).square().mean()
        for w, gradient, kept in zip(
            layers, frit.autograd.grad(loss, layers), moments, strict=True
        ):
            frit.optim.adamw_(w, gradient, *kept, step, lr=rate, weight_decay=0)
        return loss.detach()

    for step in range(1, 3001):
        loss = train(frit.tensor(step), 0.01 * 0.999**step)
    print(f"The network's error is {loss.item() ** 0.5:.4f} a step.")
    return dynamics


def export(dynamics: Dynamics, folder: Path) -> Any:
    def defects(states: frit.Tensor, torques: frit.Tensor) -> frit.Tensor:
        return dynamics(states[:-1], torques) - states[1:]

    examples = [frit.zeros(shape, dtype=frit.float64) for shape in ((HORIZON + 1, 2), (HORIZON,))]
    frit.export(defects, examples, directory=folder, target="native", casadi=True)
    subprocess.run(
        "cc -O2 -shared -fPIC defects.c -o defects.so -lm".split(), cwd=folder, check=True
    )
    return casadi.external("defects", str(folder / "defects.so"))


def planner(defects: Any) -> Any:
    """A function from the present state and the last plan to a new plan."""
    problem = casadi.Opti()
    states, torques = problem.variable(HORIZON + 1, 2), problem.variable(HORIZON)
    now = problem.parameter(1, 2)
    problem.subject_to(casadi.vec(defects(states, torques)) == 0)
    problem.subject_to(states[0, :] == now)
    problem.subject_to(problem.bounded(-MOST_TORQUE, torques, MOST_TORQUE))
    problem.subject_to(problem.bounded(-MOST_SPEED, states[:, 1], MOST_SPEED))
    below_top = casadi.sum1(1 + casadi.cos(states[:, 0]))
    problem.minimize(below_top + 0.02 * casadi.sumsqr(states[:, 1]) + 0.01 * casadi.sumsqr(torques))
    problem.solver(
        "ipopt", {"print_time": False, "error_on_fail": True}, {"print_level": 0, "sb": "yes"}
    )
    return problem.to_function("plan", [now, states, torques], [states, torques])


def control(plan: Any) -> Any:
    """The angle, speed and torque at each step."""
    state, history, seconds = np.array([0.1, 0.0]), [], []
    states, torques = np.tile(state, (HORIZON + 1, 1)), np.zeros(HORIZON)
    for _ in range(STEPS):
        start = time.perf_counter()
        states, torques = (np.array(part) for part in plan(state, states, torques))
        seconds.append(time.perf_counter() - start)
        history.append((*state, torques[0, 0]))
        state = plant(*history[-1])
        states, torques = (np.vstack([part[1:], part[-1:]]) for part in (states, torques))
    print(f"A plan takes {statistics.median(seconds) * 1e3:.0f} ms.")
    print(f"The pendulum ends {abs(state[0] % math.tau - math.pi):.4f} radians from the top.")
    return np.array(history)


def draw(history: Any, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "frit"})
    figure, (above, below) = plt.subplots(2, sharex=True, figsize=(7, 4), layout="constrained")
    times = DT * np.arange(STEPS)
    above.axhline(math.copysign(180, history[-1, 0]), color="grey", linestyle=":", label="upright")
    above.plot(times, np.degrees(history[:, 0]), label="pendulum")
    above.set(ylabel="angle (degrees)")
    above.legend(frameon=False, loc="center right")
    below.hlines([-MOST_TORQUE, MOST_TORQUE], 0, times[-1], "grey", ":", label="motor's limits")
    below.step(times, history[:, 2], "C1", where="post", label="applied")
    below.set(xlabel="time (seconds)", ylabel="torque")
    below.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.55))
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("plots", nargs="*", type=Path, help="image files, which need matplotlib")
    plots = parser.parse_args().plots
    with tempfile.TemporaryDirectory() as folder:
        history = control(planner(export(learn(), Path(folder))))
    for path in plots:
        draw(history, path)


if __name__ == "__main__":
    main()
