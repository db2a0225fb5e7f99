"""Training configs: the schema, and reading and checking one. None of this needs torch."""
