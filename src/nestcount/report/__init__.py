"""The page of a fit: one HTML file that works offline."""

from nestcount.report.counts import write_report

__all__ = ["write_report"]
