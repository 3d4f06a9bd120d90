"""Draws calls on complex tensors, and of Fourier transforms. An operand is drawn as real pairs and
made complex inside the call, so that its derivatives are judged like any others."""

import math

from catalogue import EXPRESSIONS, call, resolve, samples


def on_complex(names, operands=1):
    """Registers "complex:NAME", whose first arguments and whose results are pairs."""

    def register(sampler):
        for name in names.split():

            def run(t, *args, name=name, **kwargs):
                given = [t.complex(x[..., 0], x[..., 1]) for x in args[:operands]]
                result = resolve(t, name)(*given, *args[operands:], **kwargs)
                return (result.real * 1, result.imag * 1) if result.is_complex() else result

            EXPRESSIONS[f"complex:{name}"] = run
            samples(f"complex:{name}")(sampler)
        return sampler

    return register


def real(d, shape):
    d.main_dtype = d.main_dtype if d.main_dtype == "float32" else "float64"
    d.kind = "smooth"
    return d.tensor(shape)


def pairs(d, shape):
    return real(d, (*shape, 2))


def filled_shape(d, low, high):
    return tuple(max(size, 2) for size in d.shape(low, high))


@on_complex("""neg abs angle sgn conj square reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10
    log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh sigmoid isfinite
    fft.fftshift fft.ifftshift""")
def unary(d):
    x = pairs(d, d.shape(1, 3))
    x.base = x.base * 0.6  # Most are then far from a pole.
    return call(x)


@on_complex("add sub mul div pow eq", 2)
def binary(d):
    shape = d.shape(0, 3)
    return call(pairs(d, shape), pairs(d, d.broadcasting(shape)))


@on_complex("operator.pow operator.truediv")
def with_number(d):
    return call(pairs(d, d.shape(0, 3)), d.choice((2, -1, 0.5, 2.5, 1j, 0.5 - 2j)))


@on_complex("sum prod mean cumsum var std")
def reduction(d):
    shape = filled_shape(d, 1, 3)
    return call(pairs(d, shape), d.axis(len(shape)))


@on_complex("matmul", 2)
def product(d):
    rows, inner, columns = d.size(), d.size(), d.size()
    return call(pairs(d, (*d.shape(0, 1), rows, inner)), pairs(d, (inner, columns)))


@on_complex("polar", 0)
def polar(d):
    radius = real(d, shape := d.shape(0, 3))
    radius.base = radius.base.abs()
    return call(radius, real(d, shape))


def transform(d, operand):
    shape = filled_shape(d, 1, 3)
    n = d.maybe(d.choice((0, 1, 2, 5, 12, 36)))
    return call(operand(d, shape), n, d.axis(len(shape)), d.choice((None, "forward", "ortho")))


def transforms(d, operand):
    shape = filled_shape(d, 2, 4)
    dims = d.sample(range(len(shape)), d.randint(1, len(shape)))
    sizes = d.maybe([d.choice((-1, 2, 3, 6)) for _ in dims[1:]] + [d.choice((1, 4, 7))])
    return call(operand(d, shape), sizes, dims, d.choice((None, "forward", "ortho")))


for kinds, operand, count in ("fft ifft irfft hfft", pairs, 1), ("rfft ihfft", real, 0):
    for kind in kinds.split():
        on_complex(f"fft.{kind}", count)(lambda d, operand=operand: transform(d, operand))
        on_complex(f"fft.{kind}n", count)(lambda d, operand=operand: transforms(d, operand))


def framing(d):
    n_fft = d.choice((4, 7, 10, 40))
    width = d.choice((n_fft, n_fft, n_fft - 1))
    window = real(d, (width,))
    window.base = window.base.abs() + 0.5
    return n_fft, d.randint(1, math.ceil(width / 2)), width, window, d.flag() or width < n_fft


@on_complex("stft", 0)
def stft(d):
    options = framing(d)
    x = real(d, (*filled_shape(d, 0, 1), options[0] + d.randint(0, 20)))
    mode = d.choice(("reflect", "constant", "replicate", "circular"))
    return call(x, *options, mode, d.flag(), d.choice((None, True, False)), return_complex=True)


@on_complex("istft")
def istft(d):
    options, two_sided = framing(d), d.flag()
    frequencies = options[0] if two_sided else options[0] // 2 + 1
    x = pairs(d, (*filled_shape(d, 0, 1), frequencies, d.randint(2, 6)))
    length = d.maybe(d.randint(1, 30)) if options[2] == options[0] else None
    return call(x, *options, d.flag(), length=length, return_complex=two_sided and d.flag())


@samples("hann_window hamming_window blackman_window bartlett_window kaiser_window")
def window(d):
    return call(d.choice((-1, 0, 1, 2, 7, 16)), d.flag())


@samples("fft.fftfreq fft.rfftfreq")
def frequencies(d):
    return call(d.randint(1, 9), d.choice((1.0, 0.25)))
