"""A Model as source code that predicts without refmlp."""
