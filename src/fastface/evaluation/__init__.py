"""Protocols, their results, plots, the report, and timing against the reference."""
