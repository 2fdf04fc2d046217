"""Holds the embedded switch against the real BMv2: traces of its output, and its cost."""
