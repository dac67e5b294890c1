"""Metropolis moves on the counts."""
