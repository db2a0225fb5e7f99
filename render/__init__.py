"""Text and pictures of a position."""
