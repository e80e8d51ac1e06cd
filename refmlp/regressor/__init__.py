"""NURL's mlp: a ReLU network with a linear output, trained by Adam on squared error."""
