"""Scoring, reports, plots and the viewer."""
