"""Regressions, mesh and field: counts in, rates out."""
