/* Layout, initial values, the forward pass and the gradients (SPEC L, F and G). */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mlp.h"
#include "rng.h"

bool mlp_count(const int64_t *sizes, size_t count, size_t *n_w, size_t *n_b) {
    if (count < 2 || count > MLP_MAX_LAYERS + 1) return false;
    for (size_t l = 0; l < count; l++)
        if (sizes[l] < 1 || sizes[l] > MLP_MAX_PARAMETERS) return false;
    int64_t weights = 0, biases = 0;
    for (size_t l = 1; l < count; l++) {
        weights += sizes[l - 1] * sizes[l];
        biases += sizes[l];
    }
    *n_w = (size_t)weights;
    *n_b = (size_t)biases;
    return weights + biases <= MLP_MAX_PARAMETERS;
}

Mlp *mlp_zeros(const int64_t *sizes, size_t count) {
    size_t n_w, n_b;
    if (!mlp_count(sizes, count, &n_w, &n_b)) return NULL;
    Mlp *m = NEW(Mlp, 1);
    *m = (Mlp){
        .n_layers = count - 1, .n_w = n_w, .n_b = n_b, .n_a = (size_t)sizes[0] + n_b,
        .sizes = NEW(size_t, count), .w_off = NEW(size_t, count),
        .b_off = NEW(size_t, count), .a_off = NEW(size_t, count),
        .w = NEW(double, n_w), .mw = NEW(double, n_w), .vw = NEW(double, n_w),
        .b = NEW(double, n_b), .mb = NEW(double, n_b), .vb = NEW(double, n_b),
    };
    for (size_t l = 0; l < count; l++) m->sizes[l] = (size_t)sizes[l];
    for (size_t l = 1; l < count; l++) {
        m->w_off[l] = m->w_off[l - 1] + m->sizes[l - 1] * m->sizes[l];
        m->b_off[l] = m->b_off[l - 1] + m->sizes[l];
        m->a_off[l] = m->a_off[l - 1] + m->sizes[l - 1];
    }
    return m;
}

Mlp *mlp_new(const int64_t *sizes, size_t count, uint64_t seed) {
    Mlp *m = mlp_zeros(sizes, count);
    Rng rng = rng_new(seed);
    for (size_t l = 0; m && l < m->n_layers; l++) {
        double bound = sqrt(6.0 / (double)(m->sizes[l] + m->sizes[l + 1]));
        for (size_t k = m->w_off[l]; k < m->w_off[l + 1]; k++) m->w[k] = rng_uniform(&rng, bound);
        for (size_t k = m->b_off[l]; k < m->b_off[l + 1]; k++) m->b[k] = rng_uniform(&rng, bound);
    }
    return m;
}

void mlp_free(Mlp *m) {
    if (!m) return;
    void *owned[] = {m->sizes, m->w_off, m->b_off, m->a_off, m->w, m->b,
                     m->mw,    m->vw,    m->mb,    m->vb,    m};
    for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) free(owned[k]);
}

bool mlp_is_finite(const Mlp *m) {
    return all_finite(m->w, m->n_w) && all_finite(m->mw, m->n_w) && all_finite(m->vw, m->n_w) &&
           all_finite(m->b, m->n_b) && all_finite(m->mb, m->n_b) && all_finite(m->vb, m->n_b);
}

/* Fill the scratch `a` with one row's activations, and return where its outputs are. */
static const double *forward(const Mlp *m, const double *x, double *a) {
    memcpy(a, x, m->sizes[0] * sizeof *a);
    for (size_t l = 0; l < m->n_layers; l++) {
        size_t n_in = m->sizes[l], n_out = m->sizes[l + 1];
        const double *w = m->w + m->w_off[l], *in = a + m->a_off[l];
        for (size_t j = 0; j < n_out; j++) {
            double sum = m->b[m->b_off[l] + j];
            for (size_t i = 0; i < n_in; i++) sum += w[j * n_in + i] * in[i];
            /* Not fmax: -0 and NaN must pass through. */
            if (l + 1 < m->n_layers && sum < 0.0) sum = 0.0;
            a[m->a_off[l + 1] + j] = sum;
        }
    }
    return a + m->a_off[m->n_layers];
}

/* From the output deltas, fill in those of the hidden units. `delta` is laid out like `a`. */
static void backward(const Mlp *m, const double *a, double *delta) {
    for (size_t l = m->n_layers - 1; l > 0; l--) {
        size_t n_in = m->sizes[l], n_out = m->sizes[l + 1];
        const double *w = m->w + m->w_off[l], *next = delta + m->a_off[l + 1];
        for (size_t i = 0; i < n_in; i++) {
            double sum = 0.0;
            for (size_t j = 0; j < n_out; j++) sum += w[j * n_in + i] * next[j];
            delta[m->a_off[l] + i] = a[m->a_off[l] + i] <= 0.0 ? 0.0 : sum;
        }
    }
}

static void accumulate(const Mlp *m, const double *a, const double *delta, Sums *sums) {
    for (size_t l = 0; l < m->n_layers; l++) {
        size_t n_in = m->sizes[l], n_out = m->sizes[l + 1];
        const double *in = a + m->a_off[l], *out = delta + m->a_off[l + 1];
        for (size_t j = 0; j < n_out; j++) {
            for (size_t i = 0; i < n_in; i++) sums->w[m->w_off[l] + j * n_in + i] += out[j] * in[i];
            sums->b[m->b_off[l] + j] += out[j];
        }
    }
}

bool mlp_predict(const Mlp *m, const double *x, double *outputs) {
    size_t dout = m->sizes[m->n_layers];
    double *a = NEW(double, m->n_a);
    memcpy(outputs, forward(m, x, a), dout * sizeof *a);
    free(a);
    return all_finite(x, m->sizes[0]) && all_finite(outputs, dout);
}

double mlp_mse(const Mlp *m, const double *X, const double *Y, const size_t *rows, size_t n) {
    size_t d = m->sizes[0], dout = m->sizes[m->n_layers];
    double *a = NEW(double, m->n_a), total = 0.0;
    for (size_t r = 0; r < n; r++) {
        const double *outputs = forward(m, X + rows[r] * d, a);
        for (size_t j = 0; j < dout; j++) {
            double e = outputs[j] - Y[rows[r] * dout + j];
            total += e * e;
        }
    }
    free(a);
    return n ? total / (double)(n * dout) : 0.0;
}

void mlp_add_batch(const Mlp *m, const double *X, const double *Y, const size_t *rows, size_t n,
                   Sums *sums) {
    size_t d = m->sizes[0], dout = m->sizes[m->n_layers];
    double *a = NEW(double, m->n_a), *delta = NEW(double, m->n_a);
    for (size_t r = 0; r < n; r++) {
        const double *outputs = forward(m, X + rows[r] * d, a);
        for (size_t j = 0; j < dout; j++) {
            double e = outputs[j] - Y[rows[r] * dout + j];
            delta[m->a_off[m->n_layers] + j] = e;
            sums->loss += e * e;
        }
        backward(m, a, delta);
        accumulate(m, a, delta, sums);
    }
    free(a);
    free(delta);
}
