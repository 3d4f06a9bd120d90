"""A lazy tensor runtime that compiles graphs to fused kernels, with PyTorch's names.

The package translates arguments and watches Python state: every result comes from the C library.
"""

from . import _C
from . import autograd as autograd
from . import cuda as cuda
from . import fft as fft
from . import func as func
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import optim as optim
from . import sparse as sparse
from . import special as special
from . import utils as utils
from ._arrange import *
from ._compile import *
from ._complex import *
from ._create import *
from ._dims import Dim as Dim
from ._elementwise import *
from ._errors import *
from ._exchange import *
from ._factors import *
from ._files import *
from ._from_torch import *
from ._index import *
from ._linalg import *
from ._loops import *
from ._quantize import *
from ._reduce import *
from ._runtime import *
from ._shape import *
from ._signal import *
from ._sparse import *
from ._statistics import *
from ._tensor import Tensor as Tensor
from ._types import *
from .autograd import enable_grad as enable_grad
from .autograd import inference_mode as inference_mode
from .autograd import is_grad_enabled as is_grad_enabled
from .autograd import no_grad as no_grad
from .autograd import set_grad_enabled as set_grad_enabled
from .func import vmap as vmap
from .nn.functional import conv1d as conv1d
from .nn.functional import conv2d as conv2d
from .nn.functional import conv3d as conv3d
from .nn.functional import conv_transpose1d as conv_transpose1d
from .nn.functional import conv_transpose2d as conv_transpose2d
from .nn.functional import conv_transpose3d as conv_transpose3d
from .nn.functional import cosine_similarity as cosine_similarity
from .nn.functional import pairwise_distance as pairwise_distance
from .nn.functional import pixel_shuffle as pixel_shuffle
from .nn.functional import pixel_unshuffle as pixel_unshuffle

__version__ = _C.version
globals().pop("annotations")  # The star imports bring it from __future__.
