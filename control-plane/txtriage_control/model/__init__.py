"""What a deployment file and a server's announcement say, as validated, immutable values."""
