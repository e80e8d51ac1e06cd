/* Adam, with powers of beta that do not depend on the C library (SPEC A). */
#include <math.h>

#include "mlp.h"

static const double BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8;

/* The number high + low, which keeps about 106 bits. */
typedef struct {
    double high, low;
} Pair;

static Pair split(double x) {
    double scaled = 134217729.0 * x;
    double high = scaled - (scaled - x);
    return (Pair){high, x - high};
}

/* Dekker's product: halves of 26 bits multiply exactly, which recovers the rounding error. */
static Pair times(Pair x, Pair y) {
    double product = x.high * y.high;
    Pair a = split(x.high), b = split(y.high);
    double error = ((a.high * b.high - product) + a.high * b.low) + a.low * b.high;
    error += a.low * b.low;
    error += x.high * y.low + x.low * y.high;
    double high = product + error;
    return (Pair){high, error - (high - product)};
}

double power(double beta, int64_t t) {
    if (t >= 40000) return 0.0;
    Pair result = {1.0, 0.0}, square = {beta, 0.0};
    for (; t > 0; t >>= 1) {
        if (t & 1) result = times(result, square);
        square = times(square, square);
    }
    return result.high;
}

double adam_step_size(double lr, int64_t t) {
    return lr * (sqrt(1.0 - power(BETA2, t)) / (1.0 - power(BETA1, t)));
}

static void update(double *p, double *m, double *v, double g, double step) {
    *m = (BETA1 * *m) + ((1.0 - BETA1) * g);
    *v = (BETA2 * *v) + ((1.0 - BETA2) * (g * g));
    *p = *p - ((step * *m) / (sqrt(*v) + EPSILON));
}

void adam_step(Mlp *m, const Sums *sums, size_t batch, double lr, double alpha) {
    double step = adam_step_size(lr, ++m->t), rows = (double)batch;
    for (size_t k = 0; k < m->n_w; k++)
        update(&m->w[k], &m->mw[k], &m->vw[k], (sums->w[k] + (alpha * m->w[k])) / rows, step);
    for (size_t k = 0; k < m->n_b; k++)
        update(&m->b[k], &m->mb[k], &m->vb[k], sums->b[k] / rows, step);
}
