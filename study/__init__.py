"""Many training runs: sweeps over settings and seeds, and comparing them."""
