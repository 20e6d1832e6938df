"""Enrolled people in one SQLite file, the calibration of their thresholds, and search."""

from fastface.gallery.decisions import Candidate, Decision, Enrolment
from fastface.gallery.gallery import Gallery
from fastface.gallery.thresholds import Calibration

__all__ = ["Calibration", "Candidate", "Decision", "Enrolment", "Gallery"]
