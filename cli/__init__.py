"""The `kozyri` command: arguments and printing."""
