"""Where to measure, and fitting to measured spots."""
