"""Gives the emulated server a RoCE stack: this kernel's Soft-RoCE, or that of a QEMU guest."""
