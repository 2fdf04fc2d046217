"""Turns a workload's name or file into what the native programs and the control plane need."""

from txtriage_workloads.catalog import NAMES, OptionError, TransactionType, Workload, resolve

__all__ = ["NAMES", "OptionError", "TransactionType", "Workload", "resolve"]
