"""Protocols, their results, plots, the report, and timing against the reference."""

from fastface.evaluation.comparison import Evaluation
from fastface.evaluation.running import evaluate

__all__ = ["Evaluation", "evaluate"]
