"""Metropolis moves on the counts. Every proposal is symmetric."""
