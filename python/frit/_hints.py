"""Names for annotations."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from ._tensor import Tensor
    from ._types import device

Operand: TypeAlias = "Tensor | complex"
Dims: TypeAlias = int | Sequence[int]
Device: TypeAlias = "device | str | int"
Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
