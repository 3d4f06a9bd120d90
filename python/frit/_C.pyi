from collections.abc import Callable
from typing import Any

version: str
MISSING: Any
ANY: Any

class TensorBase: ...

# The functions of python/binding/functions.def.
def __getattr__(name: str) -> Callable[..., Any]: ...
