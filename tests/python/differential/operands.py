"""Random operands that can be made again, equal in values and strides, in PyTorch and in frit."""

import math
import random
from dataclasses import dataclass

import torch

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPES = ("bool", *INTEGERS, *FLOATS)
SPECIAL_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.5, math.inf, -math.inf, math.nan, 100.0, -100.0)
HUGE_FLOATS = (3e4, 1e20, -1e20, 1e-30)  # Only where no sum would lose the others to them.


@dataclass
class Dtype:
    name: str

    def __repr__(self):
        return f"t.{self.name}"


@dataclass
class Operand:
    """The view called `layout` of a contiguous `base`, which is what derivatives are taken by."""

    base: torch.Tensor
    layout: str
    shape: tuple

    def view(self, base):
        match self.layout:
            case "reversed axes":
                return base.permute(tuple(reversed(range(base.dim()))))
            case "stepped":
                return base[..., 1::2]
            case "offset":
                return base[1]
            case "expanded":
                return base.expand(self.shape)
        return base

    @property
    def dtype(self):
        return str(self.base.dtype).removeprefix("torch.")

    @property
    def values(self):
        return self.view(self.base)

    def __repr__(self):
        values = self.values.flatten()
        shown = f" = {[float(f'{v:.4g}') for v in values.tolist()]}" if values.numel() <= 8 else ""
        return f"<{self.dtype}{list(self.shape)} {self.layout}{shown}>"


class Draw(random.Random):
    """The random choices of one case. Its operands mostly share one dtype and kind of values."""

    def __init__(self, seed):
        super().__init__(seed)
        self.main_dtype = self.choice(DTYPES + ("float32", "float64") * 4)
        # Whole numbers make ties and land on kinks.
        self.kind = self.choice(("smooth", "smooth", "whole", "special"))
        self.specials = SPECIAL_FLOATS

    def chance(self, probability):
        return self.random() < probability

    def flag(self):
        return self.chance(0.5)

    def maybe(self, value):
        return value if self.flag() else None

    def prefer(self, dtypes):
        if self.main_dtype not in dtypes and self.chance(0.85):
            self.main_dtype = self.choice(dtypes)

    def dtype(self):
        return Dtype(self.choice(DTYPES))

    def size(self):
        return 0 if self.chance(0.03) else self.choice((1, 1, 2, 2, 3, 3, 4, 5, 7, 9, 17))

    def shape(self, low=0, high=5):
        rank = self.randint(low, high)
        while math.prod(shape := tuple(self.size() for _ in range(rank))) > 600:
            pass
        return shape

    def spoil(self, shape):
        """The shape, and now and then a wrong one."""
        return self.shape(0, len(shape) + 1) if self.chance(0.04) else tuple(shape)

    def broadcasting(self, shape):
        kept = shape[self.randint(0, len(shape)) if self.flag() else 0 :]
        return self.spoil([1 if self.chance(0.2) else size for size in kept])

    def axis(self, rank):
        if self.chance(0.04):
            return self.choice((rank + 1, -rank - 2))
        return self.randrange(-max(rank, 1), max(rank, 1))

    def axes(self, rank):
        if self.chance(0.05):
            return self.axis(rank), self.axis(rank)
        chosen = self.sample(range(max(rank, 1)), self.randint(1, max(rank, 1)))
        return tuple(axis - self.choice((0, max(rank, 1))) for axis in chosen)

    def number(self):
        if self.kind == "special" and self.flag():
            return self.choice(SPECIAL_FLOATS[:9])
        return self.choice((True, False, 0, 1, 2, 3, -1, -2, 7, 0.5, -0.5, 2.0, 3.0, 1.75, -2.25))

    def element(self, dtype):
        if dtype == "bool":
            return self.flag()
        if dtype in FLOATS:
            if self.kind == "special" and self.chance(0.3):
                return self.choice(self.specials)
            return self.randint(-2, 3) if self.kind == "whole" else self.gauss(0.3, 1.2)
        limits = torch.iinfo(getattr(torch, dtype))
        if self.kind == "special" and self.chance(0.2):
            return self.choice((limits.min, limits.max, 0))
        return self.randint(max(limits.min, -9), 9) or self.choice((0, 1, 2, 3, 4))

    def tensor(self, shape=None, dtype=None, element=None, writable=False):
        shape = self.shape() if shape is None else tuple(shape)
        dtype = dtype or self.main_dtype
        bases = {"contiguous": shape, "offset": (2, *shape), "reversed axes": shape[::-1]}
        if shape:
            bases["stepped"] = (*shape[:-1], 2 * shape[-1] + 1)
        if shape and not writable:
            bases["expanded"] = (1, *shape[1:])
        layout = "contiguous" if self.flag() else self.choice(list(bases))
        count = math.prod(bases[layout])
        values = [element() if element else self.element(dtype) for _ in range(count)]
        base = torch.tensor(values, dtype=getattr(torch, dtype)).view(bases[layout])
        return Operand(base, layout, shape)

    def mixed(self, shape):
        """A tensor of a dtype that often differs from the others'."""
        return self.tensor(shape, self.choice(DTYPES) if self.chance(0.4) else None)

    def operand(self, shape):
        return self.number() if self.chance(0.3) else self.mixed(self.broadcasting(shape))

    def mask(self, shape):
        return self.tensor(shape, "bool")

    def indices(self, shape, bound, low=0):
        bound += self.chance(0.04)
        return self.tensor(shape, "int64", lambda: self.randrange(low, max(bound, 1)))

    def distinct_indices(self, shape, axis, bound):
        """Positions that do not repeat along an axis, so that the order of writes is no matter."""
        generator = torch.Generator().manual_seed(self.getrandbits(32))
        wide = [max(bound, size) if i == axis else size for i, size in enumerate(shape)]
        order = torch.rand(wide, generator=generator).argsort(axis)
        return Operand(order.narrow(axis, 0, shape[axis]).clone(), "contiguous", tuple(shape))
