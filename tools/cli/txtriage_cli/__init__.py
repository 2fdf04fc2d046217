"""The txtriage command: one module per subcommand."""
