"""The one Model, and what makes, stores and exports it."""
