"""A child that is forked while another thread is inside frit."""

import os
import signal
import threading

import frit
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def holds_in_child(condition):
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(0 if condition() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def test_child_differentiates_while_the_parent_is_in_backward(reference):
    weights = [frit.ones(2, requires_grad=True) for _ in range(200)]
    running, done = threading.Event(), threading.Event()

    def train():
        while not done.is_set():
            sum(w.sum() for w in weights).backward()
            running.set()

    def gradients_are_whole():
        x = frit.ones(1, requires_grad=True)
        (3 * x).sum().backward()
        return x.grad.item() == 3 and weights[0].grad.tolist() == weights[-1].grad.tolist()

    other = threading.Thread(target=train)
    other.start()
    try:
        assert running.wait(20)
        assert all(holds_in_child(gradients_are_whole) for _ in range(10))
    finally:
        done.set()
        other.join()


def test_child_calls_a_function_that_the_parent_is_tracing(reference):
    inside, go = os.pipe(), os.pipe()

    @frit.compile
    def scaled(x):
        if len(x) == 1:
            os.write(inside[1], b".")
            os.read(go[0], 1)
        return 2 * x

    other = threading.Thread(target=scaled, args=(frit.ones(1),))
    other.start()
    try:
        os.read(inside[0], 1)
        assert holds_in_child(lambda: scaled(frit.ones(2)).tolist() == [2, 2])
    finally:
        os.write(go[1], b"....")
        other.join()
        for descriptor in inside + go:
            os.close(descriptor)
