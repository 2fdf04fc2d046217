# The main() files that join the native parts.
include(native/load.cmake)
