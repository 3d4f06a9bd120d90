"""Draws whole programs, as Python source, by chaining calls from the catalogue.

A sampler draws each call as it would alone. Then most of its operands are replaced by earlier
results, fitted to their shapes, so that later calls read views and write into them. A statement is
run on the reference device as soon as it is drawn, and dropped if it fails.
"""

import math
import operator
import random
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass

import frit
import judge
import torch
from catalogue import EXPRESSIONS, SAMPLERS
from operands import Draw, Operand

MOST_ELEMENTS = 4000
REFUSAL = re.compile("known only at run time|while tracing|inside vmap|dynamic size|<=")
VIEWS = re.compile(
    r"^\.?(view|reshape|transpose|permute|select|narrow|unfold|diagonal|expand|t|movedim|unbind|"
    r"(un)?squeeze|(un)?flatten|(tensor_|h|v)?split|chunk|operator.getitem)$"
)
FAILURES = (RuntimeError, IndexError, TypeError, ValueError, OverflowError, AssertionError)


def tensors_of(result):
    results = result if isinstance(result, tuple | list) else [result]
    return tuple(each for each in results if hasattr(each, "dtype"))


def identifier(name):
    return re.sub(r"\W", "_", name)


def namespace(t, loops=frit, step=tensors_of):
    """What a program's source needs. Every statement passes its results through `step`."""
    expressions = {identifier(name): function for name, function in EXPRESSIONS.items()}
    modules = {"t": t, "F": t.nn.functional, "operator": operator, "loops": loops}
    return expressions | modules | {"step": step, "inf": math.inf, "nan": math.nan}


def in_torch(tensor):
    return torch.from_dlpack(tensor.detach().cpu()).clone()


@dataclass
class Text:
    text: str

    def __repr__(self):
        return self.text


def source_of(name, args, kwargs):
    words = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
    if name in EXPRESSIONS:
        return f"{identifier(name)}(t, {', '.join(words)})"
    owner = words.pop(0) if name[0] == "." else "" if re.match(r"(F|operator)\.", name) else "t."
    return f"{owner}{name}({', '.join(words)})"


@dataclass
class Input:
    operand: Operand
    again: object = None  # draws other values for it, if any will do
    is_free: bool = False  # its sampler asked nothing of its values
    bound: int = 0  # of an index


class ChainedDraw(Draw):
    """Prefers the shape and the dtype of an earlier result, and notes how each operand was made."""

    def __init__(self, seed, program, earlier):
        super().__init__(seed)
        self.sizes, self.kind, self.made = program.sizes, program.kind, {}
        self.next_shape = tuple(earlier.shape)
        if self.chance(0.85):
            self.main_dtype = earlier.dtype._name if self.flag() else program.dtype

    def size(self):
        return self.choice(self.sizes)

    def spoil(self, shape):
        return tuple(shape)

    def shape(self, low=0, high=5):
        shape, self.next_shape = self.next_shape, None
        fits = shape is not None and low <= len(shape) <= high and math.prod(shape) > 3
        return shape if fits and self.chance(0.85) else super().shape(max(low, min(high, 1)), high)

    def tensor(self, shape=None, dtype=None, element=None, writable=False):
        operand = super().tensor(shape, dtype, element, writable)
        arguments = operand.shape, operand.dtype, element, True
        self.made[id(operand)] = (
            operand.base,
            Input(operand, lambda: Draw.tensor(self, *arguments), element is None),
        )
        return operand

    def indices(self, shape, bound, low=0):
        operand = super().indices(shape, bound, low)
        self.made[id(operand)][1].bound = bound
        return operand

    def input_for(self, operand):
        base, made = self.made.get(id(operand), (None, None))
        return made if base is operand.base else Input(operand)


class Program:
    """`dynamic` is how far past its example each dynamic size may go, by that example.
    Without `overlaps`, a write reads nothing that it could overwrite."""

    def __init__(
        self, seed, names, traced=False, dynamic=False, loops=False, specials=False, overlaps=True
    ):
        self.rng = rng = random.Random(f"program {seed}")
        self.traced, self.inputs, self.used, self.count = traced, {}, [], 0
        self.overlaps = overlaps
        self.dtype = rng.choice(("float32", "float32", "float64"))
        self.kind = rng.choice(("smooth",) * 6 + ("whole",) + ("special",) * specials)
        long = rng.sample((3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 19, 33), 2)
        self.sizes = [1, 2, 3, *long, *long] + [0] * (rng.random() < 0.03)
        self.dynamic = {n: rng.choice((0, 1, 3, 16, 40)) for n in long if dynamic}
        by_sampler = defaultdict(list)
        for name in names:
            by_sampler[SAMPLERS[name]].append(name)
        special = [[*filter(VIEWS.match, names)], [*filter(judge.WRITES.match, names)]]
        self.groups = [*by_sampler.values(), *(special + [names] * 2) * (len(by_sampler) // 5)]
        self.values, self.unread, self.dtypes = namespace(frit), set(), set()
        with frit.device("reference"):
            first = Draw(f"first {seed}")
            first.kind = self.kind
            shape = [*rng.sample([*long, 2, 3], rng.randint(1, 3))]
            pool = [self.add_input(Input(first.tensor(shape, self.dtype, writable=True)))]
            self.statements = self.block(pool, rng.randint(3, 8), loops, in_body=False)
        results = [name for name in pool if name not in self.inputs]
        self.outputs = [name for name in results if name in self.unread or rng.random() < 0.1]

    @property
    def source(self):
        lines = [*self.statements, f"return [{', '.join(self.outputs)}]"]
        return f"def program({', '.join(self.inputs)}):\n" + indented(lines)

    def function(self, *args, **kwargs):
        names = namespace(*args, **kwargs)
        exec(self.source, names)
        return names["program"]

    def new_name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def add_input(self, made):
        name = self.new_name("x")
        self.inputs[name] = made
        self.values[name] = made.operand.view(judge.copy_for(frit, made.operand.base))
        self.dtypes.add(made.operand.base.dtype)
        return name

    def recent(self, pool):
        return self.rng.choice(pool if self.rng.random() < 0.35 else pool[-2:])

    def block(self, pool, length, loops, in_body):
        statements, loop_at = [], self.rng.randrange(length) if loops else -1
        for position in range(length):
            for _ in range(12):
                before = dict(self.inputs), list(pool), set(self.unread), list(self.used)
                try:
                    drawn = self.loop(pool) if position == loop_at else self.call(pool, in_body)
                    statements += drawn
                    break
                except FAILURES as error:
                    if "internal" in str(error):
                        raise
                    self.inputs, pool[:], self.unread, self.used = before
        return statements

    def run(self, expression, pool=None, in_body=False):
        """A statement that names the expression's results, and those names."""
        if self.traced or in_body:
            self.try_tracing(expression)
        results = tensors_of(eval(expression, self.values))
        if len(results) > 8 or any(r.numel() > MOST_ELEMENTS for r in results):
            raise ValueError("too large")
        frit.realize(results, [self.values[n] for n in self.names_in(expression)])
        names = [self.new_name("v") for _ in results]
        self.values |= dict(zip(names, results, strict=True))
        self.dtypes |= {getattr(torch, r.dtype._name) for r in results}
        self.unread = self.unread - set(self.names_in(expression)) | set(names)
        if pool is not None:
            pool += names
        return f"[{', '.join(names)}] = step({expression})", names

    def names_in(self, expression):
        return sorted(set(re.findall(r"\b[xv]\d+\b", expression)))

    def try_tracing(self, expression):
        """Raises a refusal. Any other error is left for the judge to find."""
        scope = frit._C.trace_begin()
        try:
            sizes = {n: frit._C.size_new(f"n{n}", 0, n + k, n) for n, k in self.dynamic.items()}
            given = {name: self.values[name] for name in self.names_in(expression)}
            for name, x in given.items():
                shape = [sizes.get(n, n) for n in x.shape]
                given[name] = frit._C.input(frit.empty(shape, dtype=x.dtype))
            eval(expression, self.values, given)
        except FAILURES as error:
            if REFUSAL.search(str(error)):
                raise
        finally:
            frit._C.scope_end(scope)

    def fitted(self, name, model):
        """An expression of `name` with the shape and the dtype of `model`, whatever their sizes."""
        rng, x, like = self.rng, self.values[name], self.values[model]
        text, combines = self.tamed(name, like), False
        if x.shape != like.shape and x.numel() >= like.numel() and rng.random() < 0.3:
            text += f".flatten()[: {model}.numel()].reshape({model}.shape)"
        elif x.shape != like.shape:
            text, combines = text + self.aligned(x.shape, like.shape), True
        if combines or x.dtype != like.dtype:
            text = f"({text} > 0)" if like.dtype == frit.bool else f"{text}.to({model}.dtype)"
        if combines:
            return f"{model} {'^' if like.dtype == frit.bool else rng.choice('++-*')} {text}"
        return text

    def tamed(self, name, like):
        """Mostly keeps NaN and infinity from spreading, and always from becoming integers."""
        if not self.values[name].dtype.is_floating_point:
            return name
        if not like.dtype.is_floating_point:
            return f"{name}.nan_to_num(0).clamp(0, 9)"
        is_wild = not (in_torch(self.values[name]).abs() < 100).all()
        return (
            f"{name}.nan_to_num(0.5).clamp(-4, 3)" if is_wild and self.rng.random() < 0.9 else name
        )

    def aligned(self, shape, target):
        """Methods that match axes of equal size, and take away the others."""
        text, places = "", []
        for axis in reversed(range(len(shape))):
            free = [i for i, n in enumerate(target) if n == shape[axis] and i not in places]
            if free:
                places.insert(0, self.rng.choice(free))
            else:
                text += self.rng.choice(
                    (".select({}, 0)", ".select({}, -1)", ".sum({})", ".amax({})")
                )
                text = text.format(axis)
        if places != sorted(places):
            text += f".permute({sorted(range(len(places)), key=places.__getitem__)})"
        key = ", ".join(":" if i in places else "None" for i in range(len(target)))
        return f"{text}[{key}]" if key else text

    def call(self, pool, in_body):
        name, earlier = self.rng.choice(self.rng.choice(self.groups)), self.recent(pool)
        draw = ChainedDraw(self.rng.random(), self, self.values[earlier])
        drawn, statements, given = SAMPLERS[name](draw), [], {}
        writes = judge.WRITES.match(name)

        def operand(leaf):
            made = draw.input_for(leaf)
            own = text = self.add_input(made)
            if made.is_free and (not statements and not given or self.rng.random() < 0.5):
                text = self.fitted(self.recent(pool) if given else earlier, own)
            elif made.bound and self.rng.random() < 0.3:
                statement, (odd,) = self.run(self.fitted(self.recent(pool), own))
                statements.append(statement)
                text = f"t.where({odd} % 3 == 1, 0, {own})"
            # A body may not write outside itself.
            if writes and (in_body or (given and not self.overlaps)):
                text = f"({text}).clone()"
            if not text.isidentifier():
                statement, (text,) = self.run(text, pool if writes and not given else None)
                statements.append(statement)
            return Text(text)

        def replace(leaf):
            if isinstance(leaf, Operand) and id(leaf) not in given:
                given[id(leaf)] = operand(leaf)
            return given.get(id(leaf), leaf)

        expression = source_of(name, *judge.substitute((drawn.args, drawn.kwargs), replace))
        statement, _ = self.run(expression, pool, in_body)
        self.unread |= {each.text for each in given.values()} if writes else set()
        self.used.append(name)
        return [*statements, statement]

    def loop(self, pool):
        """A scan, a while loop or a branch, around a few calls."""
        rng, first = self.rng, self.recent(pool)
        if not self.values[first].dtype.is_floating_point:
            first = pool[0]
        draw, body, carry = Draw(rng.random()), self.new_name("body"), self.new_name("v")
        self.values[carry] = self.values[first].clone()
        inner = [*pool, carry]
        statements = self.block(inner, rng.randint(1, 3), False, in_body=True)
        statement, (after,) = self.run(f"({self.fitted(inner[-1], carry)}).sin()")
        results = f"return {after} + row.to({carry}.dtype), {inner[-1]}.clone()"
        definition = f"def {body}({carry}, row):\n" + indented([*statements, statement, results])
        exec(definition, self.values)
        rows = draw.tensor((rng.choice(self.sizes[1:5]),), self.dtype, draw.random)

        def steps():
            return draw.tensor((), "int64", lambda: draw.randrange(4))

        kind = rng.choice(("scan", "scan", "while", "cond"))
        n = self.add_input(Input(rows) if kind == "scan" else Input(steps(), steps))
        expression = {
            "scan": f"loops.scan({body}, {first}, {n}, reverse={rng.random() < 0.3})",
            "while": f"loops.while_loop(lambda i, c: i < {n}, "
            f"lambda i, c: (i + 1, {body}(c, i)[0]), (t.tensor(0), {first}.clone()), 3)[1]",
            "cond": f"loops.cond({n} > 1, lambda c: {body}(c, {n})[0], t.cos, ({first},))",
        }[kind]
        traced, self.traced = self.traced, False  # Its statements have been tried one by one.
        try:
            return [definition, self.run(expression, pool)[0]]
        finally:
            self.traced = traced


def indented(lines):
    return textwrap.indent("\n".join(lines), "    ")
