"""The operations that were left to PyTorch. It needs no PyTorch itself."""

from __future__ import annotations

import sys

from .. import _C

reasons: dict[str, str] = {}  # By operation.


def add(operation: str, reason: str) -> None:
    if operation not in reasons and _C.get_debug():
        print(f"frit: {operation} runs in PyTorch: {reason}", file=sys.stderr)
    reasons.setdefault(operation, reason)
