"""Regimes, recipes, pixel labels and the run."""
