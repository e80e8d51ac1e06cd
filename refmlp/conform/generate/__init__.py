"""Making cases: inputs drawn from a seed or written by hand, and answered by the oracle."""
