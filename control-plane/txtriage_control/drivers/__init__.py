"""Drivers: the same few operations over P4Runtime and over BfRt."""
