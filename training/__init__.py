"""Training of the models that ship: `python -m training --help`. It is no part of the package."""
