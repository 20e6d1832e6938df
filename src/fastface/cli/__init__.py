"""The `fastface` command: arguments and printing."""

from fastface.cli.main import main

__all__ = ["main"]
