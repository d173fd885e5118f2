"""Bytes to a typed table, with what was decided about it."""
