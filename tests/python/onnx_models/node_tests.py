"""Runs the node tests of the onnx package, and writes the manual's table of operators from them.

Usage: python tests/python/onnx_models/node_tests.py [--table] [PATTERN]

A test passes, is refused with an error, misses for one of the EXCUSES, or is wrong. The exit
status is 1 if any is wrong. Small as they are, the tests run in frit's interpreter; set
FRIT_COMPILE=always to compile every kernel.
"""

import argparse
import collections
import re
import sys
import textwrap
import warnings
from pathlib import Path

import frit
import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

TABLE = Path(__file__).parents[3] / "docs" / "onnx-operators.md"
RANDOM = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")
EXCUSES = {
    "random": "expect NumPy's own random numbers",
    "unreachable": "expect more accuracy than their nodes can give, and ONNX's reference evaluator "
    "fails them with the same values",
    "rounding": "would pass if float16 were allowed two steps of rounding",
    "noise": "expect the rounding error of NumPy's FFT where the true value, and frit's, is zero",
}


def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def compare(actual, expected, case, steps=0):
    """As the package's own runner does, which allows bfloat16 more. A float16 may also be so many
    `steps` away."""
    if isinstance(expected, list) or expected is None:
        assert type(actual) is type(expected) and len(actual or ()) == len(expected or ())
        for pair in zip(actual or (), expected or (), strict=True):
            compare(*pair, case, steps)
        return
    expected = np.asarray(as_array(expected))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"{actual.dtype}{actual.shape} in place of {expected.dtype}{expected.shape}"
    )
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        rtol = max(
            case.rtol, {"bfloat16": 2**-6, "float16": steps * 2**-10}.get(expected.dtype.name, 0)
        )
        np.testing.assert_allclose(
            actual.astype(np.float64), expected.astype(np.float64), rtol, case.atol
        )


def difference(*arguments):
    try:
        compare(*arguments)
    except AssertionError as error:
        return " ".join(str(error).split())[:300]
    return ""


def outcome(case):
    """ "passes", "refused", "wrong" or a key of EXCUSES, and why."""
    ((inputs, expected),) = case.data_sets
    inputs = [as_array(each) for each in inputs]
    try:
        actual = list(frit.onnx.backend.run_model(case.model, inputs))
    except frit.Error as error:
        return "refused", str(error)
    if not (why := difference(actual, list(expected), case)):
        return "passes", ""
    if RANDOM.match(case.name):
        return "random", why
    if not difference(actual, list(expected), case, 2):
        return "rounding", why
    if case.name.startswith("test_dft"):
        wanted = as_array(expected[0])
        is_noise = (actual[0] == 0) & (abs(wanted) < 2**-24 * abs(wanted).max())
        if not difference(actual, [np.where(is_noise, 0, wanted)], case):
            return "noise", why
    names = [port.name for port in case.model.graph.input]
    judged = ReferenceEvaluator(case.model).run(None, dict(zip(names, inputs, strict=True)))
    return "wrong" if difference(actual, judged, case) else "unreachable", why


def operator_of(case, by_name):
    """An expanded test has the nodes of its operator's definition."""
    node = by_name.get(re.sub(r"_expanded.*", "", case.name), case).model.graph.node[-1]
    return f"{node.domain}.{node.op_type}".lstrip(".")


def write_table(results, by_name):
    tally = collections.defaultdict(collections.Counter)
    for name, result in results.items():
        tally[operator_of(by_name[name], by_name)][result == "passes"] += 1
    supported = frit.onnx.supported_operators()
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    passed = sum(counts[True] for counts in tally.values())
    tested = [name for name in supported if name in tally]
    clean = [f"`{name}` ({tally[name][True]})" for name in tested if not tally[name][False]]
    rows = [
        f"| `{name}` | {tally[name][True]} of {tally[name].total()} |"
        for name in tested
        if tally[name][False]
    ]

    def listed(names):
        return ", ".join(f"`{name}`" for name in sorted(names)) + "."

    parts = [
        "# ONNX operators",
        f"frit passes {passed:,} of the {len(results):,} node tests of onnx {onnx.__version__}, "
        f"which is {passed / len(results):.1%}. [ONNX models](onnx.md) shows how to run a model. "
        "`python tests/python/onnx_models/node_tests.py --table` runs the tests and writes this "
        "page.",
        "Of the others:",
        "\n".join(
            f"- {count} {words}."
            for kind, words in {
                "refused": "get an error that names the missing operator or type",
                **EXCUSES,
                "wrong": "give a wrong value",
            }.items()
            if (count := list(results.values()).count(kind)) or kind == "wrong"
        ),
        "## Missing",
        "These standard operators are missing: " + listed(standard - set(supported)),
        "So are the domains `ai.onnx.ml` and `ai.onnx.preview`, and tensors of strings.",
        "## Supported",
        "These pass all their tests, whose number is in brackets: " + ", ".join(clean) + ".",
        "These miss some, for the reasons above:",
        "\n".join(["| Operator | Tests passed |", "| --- | --- |", *rows]),
        "The package has no test of its own for these: " + listed(set(supported) - set(tally)),
    ]
    TABLE.write_text(
        "\n\n".join(
            p if p[0] in "#|-" else textwrap.fill(p, 110, break_on_hyphens=False) for p in parts
        )
        + "\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--table", action="store_true", help=f"write {TABLE.name}")
    options = parser.parse_args()
    by_name, results = {case.name: case for case in cases()}, {}
    for name in filter(re.compile(options.pattern).search, by_name):
        results[name], why = outcome(by_name[name])
        if why:
            print(f"{results[name]}: {name}: {why}", flush=True)
    print(dict(collections.Counter(results.values())))
    if options.table:
        write_table(results, by_name)
    return "wrong" in results.values()


if __name__ == "__main__":
    sys.exit(main())
