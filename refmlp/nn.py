"""Describing a Dense network, and the execution profile. See docs/classifier.md."""

from .aner.profile import Profile, configure, execution
from .aner.topology import NeuralNetwork, mlp, sequential

__all__ = ["NeuralNetwork", "Profile", "configure", "execution", "mlp", "sequential"]
