"""What any program needs: errors, arguments, files, signals, compiling. It knows no card game."""

import time

__version__ = "0.5.0"

# This is the first of our modules to be imported, so a file that is older is the code that runs.
IMPORTED_AT = time.time()
