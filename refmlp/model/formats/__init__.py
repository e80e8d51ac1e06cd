"""The files that hold a Model. docs/formats.md describes them."""
