# A build has the interface of the reference, where each name is documented.
from fastface._core.reference import *  # noqa: F403
