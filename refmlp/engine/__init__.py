"""Quicker ways to the bits of spec/: generated kernels, and the worker pool."""
