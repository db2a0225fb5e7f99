"""Networks: what they read, their torch modules, their compiled forward pass and their files."""
