"""Translates p4c's BMv2 JSON to C++. The build runs it, so it uses only the standard library."""
