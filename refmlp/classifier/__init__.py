"""Aner's Dense classifier. Its public names are in refmlp.nn, refmlp.ml and refmlp.dataset."""
