"""Neural networks, as functions. There are no module classes."""

from . import functional as functional
