"""ONNX models as functions of tensors."""

from . import backend as backend
from ._model import Model as Model
from ._model import Port as Port
from ._model import load as load
from ._model import supported_operators as supported_operators
