"""Noise laws: the probability of each published value given a count, and simulation."""
