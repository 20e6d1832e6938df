"""The hook by which PyInstaller finds what fastface loads at run time."""

from pathlib import Path


def hook_folders() -> list[str]:
    """The entry point that PyInstaller calls."""
    return [str(Path(__file__).parent)]
