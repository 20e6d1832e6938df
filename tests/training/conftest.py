import sys
from importlib.util import find_spec
from pathlib import Path

if find_spec("torch"):
    sys.path.append(str(Path(__file__).parents[2]))  # `training` is not installed with the package
