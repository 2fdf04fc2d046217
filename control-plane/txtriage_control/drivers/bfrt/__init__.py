"""The driver for Tofino, over the Python client that comes with Intel's SDE."""
