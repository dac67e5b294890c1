"""Exports, boundaries, downloads and stored posteriors."""
