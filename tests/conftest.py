import os

# The tests are there to check compiled kernels, in child processes too. Those that want the
# interpreter say so.
os.environ.setdefault("FRIT_COMPILE", "always")
