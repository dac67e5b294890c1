"""One published table, as an agency exported it or as a user saved it."""

from nestcount.io.exports.export import Export
from nestcount.io.exports.reader import read_export

__all__ = ["Export", "read_export"]
