"""`python -m kozyri`, which is also how `torchrun` starts it."""

from .cli.app import main

if __name__ == "__main__":
    main()
