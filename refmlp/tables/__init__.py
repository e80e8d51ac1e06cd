"""The one table reader, and the way from its cells to numbers."""
