"""PyTorch's graphs as frit operations. Only report.py is imported before PyTorch is in use.

rules.py and the tables that it imports give each ATen operation as a formula, and translate.py
replays a graph's nodes by them.

exported.py is `frit.from_torch`, and control.py has its branches and loops.

backend.py is the back end of `torch.compile`. For that, partition.py cuts a graph where frit lacks
an operation, segment.py chooses a compiled function for each call of a piece, function.py makes and
runs that, and weights.py knows when a weight has changed. mapped.py makes that possible for weights
that lie in a checkpoint's file.
"""
