"""ONNX Runtime, for the forward cases. Usage: onnx_backend.py float64|float32"""

import sys
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from onnxruntime import InferenceSession

from refmlp.conform import Functions
from refmlp.conform.functions import Activations, Array, Layers


def classify(layers: Layers, activations: Activations, X: Array) -> tuple[Array, Array, Array]:
    nodes: list[Any] = []
    constants: list[Any] = []

    def add(op: str, *arrays: Array, **attributes: int) -> None:
        names = [f"c{len(constants) + k}" for k in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, arrays, names))
        inputs, outputs = [f"x{len(nodes)}", *names], [f"x{len(nodes) + 1}"]
        nodes.append(helper.make_node(op, inputs, outputs, **attributes))

    for (W, b), names in zip(layers, activations):
        add("Gemm", W, b, transB=1)
        for name in names:
            add(name.capitalize())
    add("Softmax")
    kind = helper.np_dtype_to_tensor_dtype(X.dtype)
    ends = [helper.make_tensor_value_info(f"x{k}", kind, None) for k in range(len(nodes) + 1)]
    graph = helper.make_graph(nodes, "mlp", ends[:1], ends[-2:], constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    logits, probabilities = InferenceSession(model.SerializeToString()).run(None, {"x0": X})
    return logits, probabilities, logits.argmax(1)


Functions(
    forward=lambda layers, X: classify(layers, [["relu"]] * (len(layers) - 1) + [[]], X)[0],
    classify=classify,
    array=lambda values: np.array(values, sys.argv[1]),
).serve()
