"""Kernels, commands and much of the public interface are imported by name, out of its sight."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

hiddenimports = collect_submodules("fastface", lambda name: "_pyinstaller" not in name)

# The metadata carries the licences.
datas = collect_data_files("fastface", includes=["**/*.npz", "**/*.html", "**/*.md"])
datas += copy_metadata("fastface-verify")
