"""The built-in agents by name. This imports nothing, so `kozyri list` answers at once."""

BUILT_IN = {
    "random": "uniform over the legal actions",
    "greedy": "plays its cheapest legal card, and takes only when it must; the fixed yardstick",
    "counter": "a scripted player that counts the cards it has seen",
    "ismcts": "tree search over sampled deals; ismcts:N sets the iterations (default 1000)",
    "solver": "exact play for two-player svoi with a small deck",
    "champion": "the strongest bundled network for the table; champion:1 to 3 never change",
    "search": "search on champion; search:N sets the budget, and search:N:SPEC the network",
}
LEVELS = {
    "level:1": "first steps",
    "level:2": "beginner",
    "level:3": "learner",
    "level:4": "casual",
    "level:5": "regular",
    "level:6": "strong",
    "level:7": "expert",
    "level:8": "champion",
}
