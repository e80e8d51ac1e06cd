"""Bit patterns, the generator, and the few functions that platforms disagree on."""
