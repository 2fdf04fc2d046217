# The main() files that join the native parts.
