"""What any program needs: errors, counts, files, signals, compilation. It knows no card game."""
