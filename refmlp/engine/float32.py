"""The classifier's arithmetic once more, with every operation rounded to binary32 (SPEC W).

Each function is the twin of one without the suffix, in dense.py, activations.py, losses.py,
optimizers.py or standardize.py, and the reasons are given there. Buffers still hold doubles,
each of which is exactly a binary32 number.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

from ..numerics.bits import Buffer
from ..numerics.elementary import exp, log, tanh
from ..numerics.powers import power
from ..numerics.rounding import f32
from .network import Mlp, Sums

BETA1, BETA2, EPSILON = f32(0.9), f32(0.999), f32(1e-8)


def total32(start: float, terms: Sequence[float]) -> float:
    for term in terms:
        start = f32(start + term)
    return start


def mean32(running: float, count: int) -> float:
    return f32(running / f32(count))


def dense_forward32(m: Mlp, layer: int, a: Buffer) -> None:
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, b0, in0, out0 = m.w_off[layer], m.b_off[layer], m.a_off[layer], m.a_off[layer + 1]
    for j in range(n_out):
        products = [f32(m.w[w0 + j * n_in + i] * a[in0 + i]) for i in range(n_in)]
        a[out0 + j] = total32(m.b[b0 + j], products)


def dense_backward32(m: Mlp, layer: int, delta: Buffer) -> None:
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, in0, out0 = m.w_off[layer], m.a_off[layer], m.a_off[layer + 1]
    for i in range(n_in):
        products = [f32(m.w[w0 + j * n_in + i] * delta[out0 + j]) for j in range(n_out)]
        delta[in0 + i] = total32(0.0, products)


def dense_accumulate32(m: Mlp, layer: int, a: Buffer, delta: Buffer, sums: Sums) -> None:
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, b0, in0, out0 = m.w_off[layer], m.b_off[layer], m.a_off[layer], m.a_off[layer + 1]
    for j in range(n_out):
        for i in range(n_in):
            k = w0 + j * n_in + i
            sums.w[k] = f32(sums.w[k] + f32(delta[out0 + j] * a[in0 + i]))
        sums.b[b0 + j] = f32(sums.b[b0 + j] + delta[out0 + j])


def tanh_forward32(values: Sequence[float]) -> list[float]:
    return [f32(tanh(x)) for x in values]


def tanh_backward32(outputs: Sequence[float], deltas: Sequence[float]) -> list[float]:
    return [f32(d * f32(1.0 - f32(a * a))) for a, d in zip(outputs, deltas)]


def sigmoid_forward32(values: Sequence[float]) -> list[float]:
    powers = [f32(exp(-abs(x))) for x in values]
    return [f32((e if x < 0.0 else 1.0) / f32(1.0 + e)) for x, e in zip(values, powers)]


def sigmoid_backward32(outputs: Sequence[float], deltas: Sequence[float]) -> list[float]:
    return [f32(d * f32(a * f32(1.0 - a))) for a, d in zip(outputs, deltas)]


def dropout_scale32(probability: float) -> float:
    return f32(1.0 / f32(1.0 - f32(probability)))


def dropout_apply32(factors: Sequence[float], values: Sequence[float]) -> list[float]:
    return [f32(x * factor) for factor, x in zip(factors, values)]


def softmax_parts32(logits: Sequence[float]) -> tuple[list[float], float, float]:
    top = max(logits)
    powers = [f32(exp(f32(z - top))) for z in logits]
    denominator = total32(0.0, powers)
    return [f32(e / denominator) for e in powers], top, denominator


def softmax32(logits: Sequence[float]) -> list[float]:
    return softmax_parts32(logits)[0]


def cross_entropy32(logits: Sequence[float], label: int) -> tuple[float, list[float]]:
    deltas, top, denominator = softmax_parts32(logits)
    deltas[label] = f32(deltas[label] - 1.0)
    return f32(f32(log(denominator)) - f32(logits[label] - top)), deltas


def softmax_mse32(logits: Sequence[float], label: int) -> tuple[float, list[float]]:
    probabilities, classes = softmax32(logits), len(logits)
    errors = [f32(p - 1.0) if j == label else p for j, p in enumerate(probabilities)]
    slopes = [mean32(2.0 * e, classes) for e in errors]
    mean_slope = total32(0.0, [f32(slope * p) for slope, p in zip(slopes, probabilities)])
    deltas = [f32(p * f32(slope - mean_slope)) for slope, p in zip(slopes, probabilities)]
    return mean32(total32(0.0, [f32(e * e) for e in errors]), classes), deltas


def sgd_step32(m: Mlp, sums: Sums, batch: int, rate: float) -> None:
    for p, totals in ((m.w, sums.w), (m.b, sums.b)):
        for k, running in enumerate(totals):
            p[k] = f32(p[k] - f32(rate * mean32(running, batch)))


def adam_step32(net: Mlp, sums: Sums, batch: int, rate: float) -> None:
    net.t += 1
    rest1, rest2 = f32(1.0 - BETA1), f32(1.0 - BETA2)
    correction1, correction2 = (f32(1.0 - f32(power(beta, net.t))) for beta in (BETA1, BETA2))
    step = f32(rate * f32(f32(sqrt(correction2)) / correction1))
    for p, m, v, totals in ((net.w, net.mw, net.vw, sums.w), (net.b, net.mb, net.vb, sums.b)):
        for k, running in enumerate(totals):
            g = mean32(running, batch)
            m[k] = f32(f32(BETA1 * m[k]) + f32(rest1 * g))
            v[k] = f32(f32(BETA2 * v[k]) + f32(rest2 * f32(g * g)))
            p[k] = f32(p[k] - f32(f32(step * m[k]) / f32(f32(sqrt(v[k])) + EPSILON)))


def center_and_scale32(column: Sequence[float]) -> tuple[float, float]:
    if all(x == column[0] for x in column):
        return column[0], 1.0
    center = mean32(total32(0.0, column), len(column))
    deviations = [f32(x - center) for x in column]
    largest = max(abs(x) for x in deviations)
    squares = [f32(f32(x / largest) * f32(x / largest)) for x in deviations]
    return center, f32(largest * f32(sqrt(mean32(total32(0.0, squares), len(column))))) or 1.0


def standardize32(
    row: Sequence[float], center: Sequence[float], scale: Sequence[float]
) -> list[float]:
    return [f32(f32(f32(x) - c) / s) for x, c, s in zip(row, center, scale)]
