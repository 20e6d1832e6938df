"""GMM statistics of an unwrapped face's DCT patches, as one vector."""

from fastface.matchers.supervector.matcher import Supervector

__all__ = ["Supervector"]
