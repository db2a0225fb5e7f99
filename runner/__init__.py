"""Playing games between agents: in batches, in workers, and move by move."""
