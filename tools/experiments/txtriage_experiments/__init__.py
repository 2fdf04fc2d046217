"""Measurements of a deployment. An experiment is handed a testbed and never picks one."""
