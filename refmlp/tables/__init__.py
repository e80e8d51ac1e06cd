"""Files and rows in, typed columns out."""
