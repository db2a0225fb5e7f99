"""The built-in agents by name. This imports nothing, so `kozyri list` answers at once."""

BUILT_IN = {
    "random": "uniform over the legal actions",
    "greedy": "plays its cheapest legal card, and takes only when it must; the fixed yardstick",
    "counter": "a scripted player that counts the cards it has seen",
    "ismcts": "tree search over sampled deals; ismcts:N sets the iterations (default 1000)",
    "solver": "exact play for two-player svoi with a small deck",
    "champion": "the strongest bundled network; champion:1 never changes",
    "search": "search on champion; search:N sets the budget, and search:N:SPEC the network",
}
BUILT_IN_NETWORKS = ("mlp", "gru")
COLDEST = 0.01  # the lowest temperature that a network may play at
