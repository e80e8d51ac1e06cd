/* The classifier's arithmetic on the type `real`. dense64.c and dense32.c each include it.
 *
 * Constants are integers or are cast, because one double literal would widen a whole expression.
 * <tgmath.h> makes sqrt and fabs follow their argument's type.
 */
#include <stdlib.h>
#include <tgmath.h>

#include "dense.h"
#include "elementary.h"
#include "rng.h"

static double rounded(double x) { return (real)x; }
static double add(double x, double y) { return (real)x + (real)y; }
static double mean(double total, size_t count) { return (real)total / (real)count; }

static double activate(StageKind kind, double value) {
    real x = (real)value;
    if (kind == RELU) return x < 0 ? 0 : x;
    if (kind == TANH) return (real)portable_tanh(x);
    real e = (real)portable_exp(-fabs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

static double dropout_factor(uint64_t key, size_t unit, double probability) {
    return to_u01(splitmix(key, unit + 1)) < probability ? 0 : 1 / (1 - (real)probability);
}

/* K3. `saved` is the stage's output, or its dropout factor. */
static real stage_delta(StageKind kind, real saved, real d) {
    if (kind == RELU) return saved <= 0 ? 0 : d;
    if (kind == TANH) return d * (1 - (saved * saved));
    if (kind == SIGMOID) return d * (saved * (1 - saved));
    return d * saved;
}

/* D3 */
static void fit_scaling(const double *X, size_t n, size_t d, double *centers, double *scales) {
    for (size_t c = 0; c < d; c++) {
        real first = (real)X[c], total = 0, largest = 0, squares = 0;
        bool constant = true;
        for (size_t k = c; k < n * d; k += d) {
            constant = constant && (real)X[k] == first;
            total += (real)X[k];
        }
        real center = total / (real)n;
        for (size_t k = c; k < n * d; k += d) largest = fmax(largest, fabs((real)X[k] - center));
        for (size_t k = c; k < n * d; k += d) {
            real u = ((real)X[k] - center) / largest;
            squares += u * u;
        }
        real spread = largest * sqrt(squares / (real)n);
        centers[c] = constant ? first : center;
        scales[c] = constant || spread == 0 ? 1 : spread;
    }
}

static void scale(double *X, size_t n, size_t d, const double *centers, const double *scales) {
    for (size_t k = 0; k < n * d; k++)
        X[k] = ((real)X[k] - (real)centers[k % d]) / (real)scales[k % d];
}

/* One row's way through the stages: values[s] goes into stage s, and values[s + 1] comes out. */
typedef struct {
    real *values[DENSE_MAX_STAGES + 1], *saved[DENSE_MAX_STAGES];
    real *deltas, *spare, *probabilities, *memory;
} Tape;

static Tape new_tape(const Classifier *c) {
    size_t room = c->m->n_a; /* more than any one width */
    Tape tape = {.memory = NEW(real, (2 * c->n_stages + 4) * room)};
    real *next = tape.memory;
    for (size_t s = 0; s <= c->n_stages; s++, next += room) tape.values[s] = next;
    for (size_t s = 0; s < c->n_stages; s++, next += room) tape.saved[s] = next;
    tape.deltas = next;
    tape.spare = next + room;
    tape.probabilities = next + 2 * room;
    return tape;
}

/* K1 and K2. `row_id` is NULL outside training. */
static void forward(const Classifier *c, const double *x, const int64_t *row_id, Tape *tape) {
    const Mlp *m = c->m;
    for (size_t i = 0; i < m->sizes[0]; i++) tape->values[0][i] = (real)x[i];
    for (size_t s = 0, l = 0; s < c->n_stages; s++) {
        Stage stage = c->stages[s];
        real *in = tape->values[s], *out = tape->values[s + 1], *saved = tape->saved[s];
        size_t n_in = m->sizes[l];
        if (stage.kind == DENSE) {
            for (size_t j = 0; j < m->sizes[l + 1]; j++) {
                const double *w = m->w + m->w_off[l] + j * n_in;
                out[j] = (real)m->b[m->b_off[l] + j];
                for (size_t i = 0; i < n_in; i++) out[j] += (real)w[i] * in[i];
            }
            l++;
        } else if (stage.kind == DROPOUT) {
            uint64_t key = row_id ? dropout_key(c->dropout_seed, c->updates, s, *row_id) : 0;
            for (size_t i = 0; i < n_in; i++) {
                saved[i] = row_id ? (real)dropout_factor(key, i, stage.probability) : 1;
                out[i] = in[i] * saved[i];
            }
        } else {
            for (size_t i = 0; i < n_in; i++) saved[i] = out[i] = (real)activate(stage.kind, in[i]);
        }
    }
}

/* O1 to O3: the row's loss, with the probabilities and the logits' deltas left on the tape. */
static real objective(const Classifier *c, size_t label, Tape *tape) {
    size_t classes = c->m->sizes[c->m->n_layers];
    real *z = tape->values[c->n_stages], *p = tape->probabilities, *d = tape->deltas;
    real top = z[0], denominator = 0;
    for (size_t j = 0; j < classes; j++)
        if (z[j] > top) top = z[j];
    for (size_t j = 0; j < classes; j++) denominator += p[j] = (real)portable_exp(z[j] - top);
    for (size_t j = 0; j < classes; j++) d[j] = p[j] = p[j] / denominator;
    d[label] -= 1;
    if (c->objective == CROSS_ENTROPY) return (real)portable_log(denominator) - (z[label] - top);

    real squares = 0, mean_slope = 0;
    for (size_t j = 0; j < classes; j++) {
        squares += d[j] * d[j];
        d[j] = (2 * d[j]) / (real)classes;
        mean_slope += d[j] * p[j];
    }
    for (size_t j = 0; j < classes; j++) d[j] = p[j] * (d[j] - mean_slope);
    return squares / (real)classes;
}

/* O4 */
static void backward(const Classifier *c, Tape *tape, Sums *sums) {
    const Mlp *m = c->m;
    real *d = tape->deltas;
    for (size_t s = c->n_stages, l = m->n_layers; s-- > 0;) {
        if (c->stages[s].kind != DENSE) {
            for (size_t i = 0; i < m->sizes[l]; i++)
                d[i] = stage_delta(c->stages[s].kind, tape->saved[s][i], d[i]);
            continue;
        }
        size_t n_in = m->sizes[--l];
        real *in = tape->values[s], *below = tape->spare;
        for (size_t i = 0; i < n_in; i++) below[i] = 0;
        for (size_t j = 0; j < m->sizes[l + 1]; j++) {
            size_t w0 = m->w_off[l] + j * n_in, b = m->b_off[l] + j;
            for (size_t i = 0; i < n_in; i++) {
                sums->w[w0 + i] = (real)sums->w[w0 + i] + (d[j] * in[i]);
                below[i] += (real)m->w[w0 + i] * d[j];
            }
            sums->b[b] = (real)sums->b[b] + d[j];
        }
        for (size_t i = 0; i < n_in; i++) d[i] = below[i];
    }
}

static double predict(const Classifier *c, const double *x, size_t label, double *logits,
                      double *probabilities) {
    Tape tape = new_tape(c);
    forward(c, x, NULL, &tape);
    real loss = objective(c, label, &tape);
    for (size_t j = 0; j < c->m->sizes[c->m->n_layers]; j++) {
        logits[j] = tape.values[c->n_stages][j];
        probabilities[j] = tape.probabilities[j];
    }
    free(tape.memory);
    return loss;
}

static void add_row(const Classifier *c, const Examples *data, size_t row, Sums *sums) {
    Tape tape = new_tape(c);
    forward(c, data->X + row * c->m->sizes[0], &data->ids[row], &tape);
    sums->loss = add(sums->loss, objective(c, (size_t)data->labels[row], &tape));
    backward(c, &tape, sums);
    free(tape.memory);
}

/* U1 and W2 */
static const real BETA1 = (real)0.9, BETA2 = (real)0.999, EPSILON = (real)1e-8;

static void update(Optimizer optimizer, double *p, double *m, double *v, real g, real size) {
    if (optimizer == SGD) {
        *p = (real)*p - (size * g);
        return;
    }
    *m = (BETA1 * (real)*m) + ((1 - BETA1) * g);
    *v = (BETA2 * (real)*v) + ((1 - BETA2) * (g * g));
    *p = (real)*p - ((size * (real)*m) / (sqrt((real)*v) + EPSILON));
}

static void step(Mlp *m, Optimizer optimizer, const Sums *sums, size_t batch, double rate) {
    real size = (real)rate;
    if (optimizer == ADAM) {
        m->t++;
        size *= sqrt(1 - (real)power(BETA2, m->t)) / (1 - (real)power(BETA1, m->t));
    }
    for (size_t k = 0; k < m->n_w; k++)
        update(optimizer, &m->w[k], &m->mw[k], &m->vw[k], (real)mean(sums->w[k], batch), size);
    for (size_t k = 0; k < m->n_b; k++)
        update(optimizer, &m->b[k], &m->mb[k], &m->vb[k], (real)mean(sums->b[k], batch), size);
}

const Arithmetic ARITHMETIC = {rounded,     add,   mean,    activate, dropout_factor,
                               fit_scaling, scale, predict, add_row,  step};
