"""PyTorch's graphs as frit operations. Nothing here is imported until PyTorch is in use.

rules.py and layers.py give each ATen operation as a formula, and translate.py replays a graph's
nodes by them. backend.py is the back end of `torch.compile`: partition.py cuts a graph where frit
lacks an operation, and segment.py runs each piece on PyTorch's own memory. weights.py knows when
a weight has changed. exported.py is `frit.from_torch`.
"""
