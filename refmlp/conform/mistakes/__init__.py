"""The catalogue of porting mistakes.

Each mistake is written as an edit to refmlp's own source: in this function, this text is replaced
by that. The edits are only ever applied to a private copy (see mutants.py), so the reference code
knows nothing of them. An edit that a change has outdated raises StaleEdit.
"""

from . import adam, arithmetic, classifier, foundations, training, vectorised

CATALOGUE = (
    *foundations.MISTAKES,
    *arithmetic.MISTAKES,
    *adam.MISTAKES,
    *training.MISTAKES,
    *classifier.MISTAKES,
    *vectorised.MISTAKES,
)
