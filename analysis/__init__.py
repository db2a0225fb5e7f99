"""Finding out where an agent is weak, and where a game was lost."""
