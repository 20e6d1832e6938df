"""Enrolled people in one SQLite file, the calibration of their thresholds, and search."""

from fastface.gallery.decisions import Calibration, Candidate, Decision, Enrolment
from fastface.gallery.gallery import Gallery

__all__ = ["Calibration", "Candidate", "Decision", "Enrolment", "Gallery"]
