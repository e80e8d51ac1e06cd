"""Labelled data for the Dense classifier. See docs/classifier.md."""

from .aner.data import Dataset, Partition
from .aner.sources import from_csv, from_rows, iris

__all__ = ["Dataset", "Partition", "from_csv", "from_rows", "iris"]
