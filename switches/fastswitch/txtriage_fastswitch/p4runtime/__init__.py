"""The P4Runtime server. It checks and remembers entries, and hands them to the native switch."""
