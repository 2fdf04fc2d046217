"""What every txtriage package stands on: errors, installed files and management sockets."""
