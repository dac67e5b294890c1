"""One published table, as an agency exported it or as a user saved it."""

from nestcount.io.exports.export import Export
from nestcount.io.exports.reader import read_export
from nestcount.io.exports.tidy import write_tidy

__all__ = ["Export", "read_export", "write_tidy"]
