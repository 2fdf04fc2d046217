"""Semantic RSS: finding source ports that the server's NIC hashes to a chosen core."""
