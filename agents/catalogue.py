"""The built-in agents by name. This imports nothing, so `kozyri list` answers at once."""

BUILT_IN = {
    "random": "uniform over the legal actions",
    "greedy": "plays its cheapest legal card, and takes only when it must; the fixed yardstick",
    "counter": "a scripted player that counts the cards it has seen",
    "ismcts": "tree search over sampled deals; ismcts:N sets the iterations (default 1000)",
    "solver": "exact play for two-player svoi with a small deck",
    "champion": "the bundled network for each game at 2, 3 and 4 players",
}
BUILT_IN_NETWORKS = ("mlp", "gru")
