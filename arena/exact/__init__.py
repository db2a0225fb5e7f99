"""The exact best response at a small table of two: the graph, the policies on it, the response."""
