"""The functions of torch.sparse that frit has. Their results are dense."""

from ._linalg import mm as mm
from ._reduce import sum as sum
