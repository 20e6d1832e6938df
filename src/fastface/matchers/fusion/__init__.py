"""Fusion of matchers with condition codes: condition estimators, code words and the SVM."""

from fastface.matchers.fusion.matcher import Fusion

__all__ = ["Fusion"]
