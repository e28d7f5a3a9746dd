"""Data sets on disk, protocols and their splits, and batches of patches."""
