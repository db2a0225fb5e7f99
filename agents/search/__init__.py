"""Agents that look ahead in sampled worlds: `search` with a network, and `ismcts` without."""
