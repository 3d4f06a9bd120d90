"""A seeded sample of the onnx package's node tests. node_tests.py runs them all."""

import random

import node_tests


def test_a_sample_of_the_node_tests_passes_and_none_is_wrong():
    sample = random.Random(0).sample(node_tests.cases(), 400)
    outcomes = {case.name: node_tests.outcome(case) for case in sample}
    assert not {name: why for name, (result, why) in outcomes.items() if result == "wrong"}
    assert sum(result == "passes" for result, _ in outcomes.values()) >= 0.93 * len(sample)
