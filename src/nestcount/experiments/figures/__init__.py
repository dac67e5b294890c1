"""Figures for print, all in the one style."""
