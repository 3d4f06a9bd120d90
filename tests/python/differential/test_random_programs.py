"""Random programs of public operations come out right. scripts/random-programs runs more."""

from collections import Counter

import frit
import random_programs

COUNT = 60


def test_random_programs_agree_with_their_judge(request, interpreted):
    first, tally = request.config.getoption("--seed") * 1_000_000, Counter()
    reports = list(random_programs.run(range(first, first + COUNT), tally, Counter()))
    assert not reports, min(reports, key=len)
    assert tally["judged"] > 0.9 * COUNT
    assert tally["  uncompiled"] + tally["  ill-conditioned"] < 0.1 * COUNT
    assert tally["  at other sizes"] and tally["  with loops"] and tally["  pytorch"]


def test_a_loop_that_is_slightly_wrong_is_caught_and_shrunk(monkeypatch, reference):
    def wrong_scan(f, init, xs, reverse, scan=frit.scan):
        return scan(f, init, xs + 0.01, reverse=reverse)

    monkeypatch.setattr(frit, "scan", wrong_scan)
    trials = map(random_programs.Trial, range(COUNT))
    trial = next(t for t in trials if "loops.scan" in t.program.source and t.fault())
    length = len(trial.program.source)
    assert "wrong" in trial.shrink()
    assert "loops.scan" in trial.program.source and len(trial.program.source) < length
