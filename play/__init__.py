"""A person at the table: the one model behind `kozyri play` and `kozyri web`."""
