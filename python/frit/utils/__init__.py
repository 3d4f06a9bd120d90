"""What torch.utils has of frit's features."""

from . import checkpoint as checkpoint
