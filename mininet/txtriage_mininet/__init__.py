"""The emulated testbed: a deployment's hosts and switch as Mininet nodes on this machine."""
