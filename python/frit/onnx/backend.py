"""ONNX's standard back end interface, which takes and gives NumPy arrays.

The `onnx` package is needed only for `run_node`, and for the types that NumPy lacks.
"""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

import numpy as _np

from .. import _create, _errors, _exchange, _types, cuda
from . import _model

if _typing.TYPE_CHECKING:
    from typing import Any

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def _device(name: str) -> _types.device:
    return _types.device(name.lower())


def _numpy_dtype(element: str) -> Any:
    if hasattr(_np, name := _NUMPY_NAMES.get(element, element)):
        return _np.dtype(name)
    onnx = _importlib.import_module("onnx")
    return onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, element.upper()))


def _to_frit(value: Any, port: _model.Port, device: _types.device) -> Any:
    if value is None:
        return None
    if port.is_sequence:
        return [_to_frit(each, port._replace(is_sequence=False), device) for each in value]
    array = _np.asarray(value)
    if not port.element or not port.dtype or array.dtype != _numpy_dtype(port.element):
        return array  # The call says what is wrong with it.
    holder = _types.float32 if port.dtype is _types.bfloat16 else port.dtype
    return _create.tensor(array.astype(holder._name, copy=False), dtype=port.dtype, device=device)


def _to_numpy(value: Any, port: _model.Port) -> Any:
    if value is None or isinstance(value, list):
        return value and [_to_numpy(each, port) for each in value]
    array = _exchange._read(value)
    return array.astype(_numpy_dtype(port.element), copy=False) if port.element else array


class Representation:
    """A model that is ready to be run many times."""

    def __init__(self, model: _model.Model) -> None:
        self.model = model

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """Takes a list of arrays, a dict of them, or just one."""
        file, ports = self.model._file, self.model.inputs
        if not isinstance(inputs, dict):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) > len(ports):
                raise TypeError(f"the model has {len(ports)} inputs, but is given {len(listed)}")
            inputs = {port.name: value for port, value in zip(ports, listed, strict=False)}
        given = inputs | {
            port.name: _to_frit(inputs.get(port.name), port, file.device) for port in ports
        }
        outputs = file.call(self.model.weights, (), given)
        return _typing.cast(
            "tuple[Any, ...]", file.result(map(_to_numpy, outputs, self.model.outputs))
        )


def supports_device(device: str) -> bool:
    """Whether "CPU", "CUDA" or "CUDA:1" can be used."""
    kind, _, index = device.upper().partition(":")
    return kind == "CPU" or (kind == "CUDA" and int(index or 0) < cuda.device_count())


def prepare(model: Any, device: str = "CPU", **options: Any) -> Representation:
    """Loads a `ModelProto`, or anything else that `frit.onnx.load` takes."""
    before = _types.get_default_device()
    if not (device.upper() == "CPU" and before.type == "reference"):
        _types.set_default_device(_device(device))
    try:
        return Representation(_model.load(model))
    finally:
        _types.set_default_device(before)


def is_compatible(model: Any, device: str = "CPU", **options: Any) -> bool:
    """Whether frit has every operator and type of the model."""
    try:
        prepare(model, device)
    except _errors.Error:
        return False
    return True


def run_model(model: Any, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    """Prepares a model and runs it once."""
    return prepare(model, device).run(inputs)


def run_node(
    node: Any, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
) -> tuple[Any, ...]:
    """Runs one `NodeProto` on a list of arrays, in the opset `opset_version` or else the newest."""
    onnx = _importlib.import_module("onnx")
    helper, arrays = (
        onnx.helper,
        dict(zip(filter(None, node.input), map(_np.asarray, inputs), strict=True)),
    )
    given = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in arrays.items()
    ]
    wanted = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", options.get("opset_version", onnx.defs.onnx_opset_version()))
    model = helper.make_model(
        helper.make_graph([node], "node", given, wanted), opset_imports=[opset]
    )
    return run_model(onnx.shape_inference.infer_shapes(model), arrays, device)
