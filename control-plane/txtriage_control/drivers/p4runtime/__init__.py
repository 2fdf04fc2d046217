"""The driver for the embedded switch and BMv2."""
