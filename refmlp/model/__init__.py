"""Models for everyday use: from a table to one file, and from that file to predictions."""
