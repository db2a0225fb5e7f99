"""`kozyri web`: a local server, and the page that it serves. The page draws and asks."""
