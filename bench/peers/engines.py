"""One engine's process in a race on networks.

An engine is a function from a network and its folder of files to a call with no arguments. The call
returns the network's first output, or after a step of training the gradient of its first weight.
"""

import ctypes
import importlib
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networks
import numpy as np
from networks import LEARNING_RATE, Network
from turns import Timed, serve

Call = Callable[[], Any]
BOUNDS = {"batch": 32, "length": 512}


def frit_function(network: Network, folder: Path) -> Callable[..., Any]:
    import frit

    assert network.formula
    weights: Any = frit.load(folder / "weights.safetensors")
    forward = partial(network.formula, frit, weights)
    if not network.trains:
        return forward
    names = (folder / "parameters.txt").read_text().split()
    parameters = [weights[name].requires_grad_() for name in names]

    def step(*inputs: Any) -> Any:
        gradients: Any = frit.autograd.grad(networks.loss(forward(*inputs)), parameters)
        with frit.no_grad():
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter -= LEARNING_RATE * gradient
        return gradients[0]

    return step


def frit_compiled(network: Network, folder: Path) -> Call:
    import frit

    inputs = map(frit.tensor, networks.seeded_inputs(network))
    return partial(frit.compile(frit_function(network, folder)), *inputs)


def frit_onnx(network: Network, folder: Path) -> Call:
    """From arrays to an array, as ONNX Runtime's call goes."""
    import frit

    model, inputs = (
        frit.onnx.load(networks.onnx_file(network, folder)),
        networks.seeded_inputs(network),
    )
    return lambda: model(*inputs).numpy()


def frit_exported(network: Network, folder: Path, from_onnx: bool = False) -> Call:
    """Exported and built with the defaults. From ONNX, it takes any batch and length in BOUNDS."""
    import frit

    inputs = networks.seeded_inputs(network)
    axes = {
        i: frit.Dim(name, max=most) for i, (name, most) in enumerate(BOUNDS.items()) if from_onnx
    }
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch)
        frit.export(
            frit.onnx.load(networks.onnx_file(network, folder))
            if from_onnx
            else frit_function(network, folder),
            list(map(frit.tensor, inputs)),
            name="net",
            directory=made,
            dynamic_shapes=[axes] * len(inputs) if axes else None,
        )
        build = "cc -O2 -fopenmp -shared -fPIC net.c -o net.so -lm"
        subprocess.run(build.split(), cwd=made, check=True)
        function = ctypes.CDLL(str(made / "net.so")).net
        [size] = re.findall(r"#define NET_WORKSPACE_BYTES \D*(\d+)", (made / "net.h").read_text())
        read = np.fromfile(made / "net.weights", np.uint8)
    padded = np.empty(read.size + 64, np.uint8)
    weights = padded[-padded.ctypes.data % 64 :][: read.size]
    weights[:] = read
    output = np.load(folder / "reference.npy").astype(np.float32) * 0
    arrays = [*inputs, weights, output, np.empty(int(size), np.uint8)]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    sizes = [ctypes.c_int64(inputs[0].shape[axis]) for axis in axes]

    def call() -> Any:
        if status := function(*sizes, *pointers):
            raise RuntimeError(f"the export returned {status}")
        return output

    return call


def pytorch(network: Network, folder: Path, backend: str | None = None) -> Call:
    import torch

    model = networks.seeded_module(network)
    inputs = [torch.tensor(array) for array in networks.seeded_inputs(network)]
    forward = torch.compile(model, backend=backend, dynamic=False) if backend else model
    if not network.trains:
        return torch.no_grad()(lambda: forward(*inputs))
    optimiser = torch.optim.SGD(model.parameters(), LEARNING_RATE)

    def step() -> Any:
        optimiser.zero_grad()
        networks.loss(forward(*inputs)).backward()
        optimiser.step()
        return next(model.parameters()).grad

    return step


def onnx_runtime(network: Network, folder: Path) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(networks.onnx_file(network, folder), options)
    names = [each.name for each in session.get_inputs()]
    inputs = dict(zip(names, networks.seeded_inputs(network), strict=True))
    return lambda: session.run(None, inputs)[0]


def open_vino(network: Network, folder: Path) -> Call:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # On some processors it would choose bf16.
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
    }
    model = openvino.Core().compile_model(networks.onnx_file(network, folder), "CPU", settings)
    request, inputs = model.create_infer_request(), networks.seeded_inputs(network)
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


# Each engine, and the package that it is from.
ENGINES: dict[str, tuple[Callable[[Network, Path], Call], str]] = {
    "frit": (frit_compiled, "frit"),
    "frit.export": (frit_exported, "frit"),
    "frit.onnx": (frit_onnx, "frit"),
    "frit.onnx.export": (partial(frit_exported, from_onnx=True), "frit"),
    "torch": (pytorch, "torch"),
    "torch.compile": (partial(pytorch, backend="inductor"), "torch"),
    "onnxruntime": (onnx_runtime, "onnxruntime"),
    "openvino": (open_vino, "openvino"),
}
READ_ONNX = {"frit.onnx", "frit.onnx.export", "onnxruntime", "openvino"}


class Worker(Timed):
    def __init__(self, engine: str) -> None:
        self.load, package = ENGINES[engine]
        self.package = importlib.import_module(package)
        self.arguments = []

    def version(self) -> str:
        return str(self.package.__version__).partition("-")[0]

    def write_files(self, name: str, folder: str, with_onnx: bool) -> None:
        networks.write_files(networks.BY_NAME[name], Path(folder), with_onnx)

    def write_reference(self, name: str, folder: str) -> None:
        """For a network that has no form in f64, this engine's result."""
        np.save(Path(folder, "reference.npy"), self.load(networks.BY_NAME[name], Path(folder))())

    def prepare(self, name: str, folder: str) -> dict[str, float]:
        """Loads the network and makes the first call. The error is relative to the norm."""
        network = networks.BY_NAME[name]
        start = time.perf_counter()
        self.function = self.load(network, Path(folder))
        loaded = time.perf_counter()
        actual = np.asarray(self.function())
        # PyTorch's time to make a module and draw its weights is not part of running it.
        first_call = time.perf_counter() - (loaded if self.package.__name__ == "torch" else start)
        expected = np.load(Path(folder, "reference.npy"))
        alike = actual.shape == expected.shape
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected) if alike else np.inf
        return {"first_call": first_call, "error": float(error)}

    def peak_megabytes(self) -> float:
        """Of the whole process, after two more calls."""
        self._time(2)
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    serve(Worker)
