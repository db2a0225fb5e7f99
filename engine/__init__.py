"""Cards, rules, the deal, moves and observations. Nothing here knows about learning."""

# Numba's cache records the name of a module, so a second name would corrupt it for the first.
if __name__ != "kozyri.engine":
    raise ImportError(f"import this package as 'kozyri.engine', not as {__name__!r}")
