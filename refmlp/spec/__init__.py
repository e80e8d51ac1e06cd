"""The specification as code, and the code that runs. Start with mlp.py.

This package imports only itself and the standard library. A mark such as F1 is the number of the
rule in conformance/SPEC.md that the lines beside it carry out. `total += x` is `total = total + x`,
`range(n)` counts from 0 to n − 1, and `v[a:b]` is a copy of v[a] … v[b − 1].
"""
