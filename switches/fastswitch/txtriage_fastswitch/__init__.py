"""The embedded switch: runs a compiled v1model program natively and serves P4Runtime."""
