"""Planning, fitting and loading a Dense classifier. See docs/classifier.md."""

from .classifier.evaluation import Evaluation
from .classifier.fitted import FittedClassifier, load
from .classifier.fitting import Observation
from .classifier.plan import ClassifierPipeline, TrainingConfig, classifier, training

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
