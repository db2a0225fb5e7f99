"""Pictures of a position, and the environments' render modes."""
