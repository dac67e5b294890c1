"""Least squares estimators and controlled rounders."""
