"""What any program needs: errors, counts, files, signals, compilation. It knows no card game.

The release.
"""

__version__ = "0.4.0"
