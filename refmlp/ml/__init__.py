"""Planning, fitting and loading a Dense classifier. See docs/classifier.md."""

from ..spec.classifier_fit import Observation
from .evaluation import Evaluation
from .fitted import FittedClassifier, load
from .plan import ClassifierPipeline, TrainingConfig, classifier, training

__all__ = [
    "ClassifierPipeline",
    "Evaluation",
    "FittedClassifier",
    "Observation",
    "TrainingConfig",
    "classifier",
    "load",
    "training",
]
