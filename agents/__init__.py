"""Whatever turns observations into actions."""
