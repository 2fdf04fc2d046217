"""Starts, watches and stops the processes of a deployment, on emulated or real hosts."""
