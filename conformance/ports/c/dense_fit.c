/* The classifier's training loop (SPEC U). */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dense.h"
#include "rng.h"

size_t best_class(const double *logits, size_t classes) {
    size_t best = 0;
    for (size_t j = 1; j < classes; j++)
        if (logits[j] > logits[best]) best = j;
    return best;
}

/* U4. False if a logit or the loss is not finite. */
static bool measure(const Classifier *c, const Examples *data, double *loss, double *accuracy) {
    size_t classes = c->m->sizes[c->m->n_layers], right = 0;
    double *logits = NEW(double, 2 * classes), total = 0.0;
    bool finite = true;
    for (size_t row = 0; row < data->n; row++) {
        size_t label = (size_t)data->labels[row];
        const double *x = data->X + row * c->m->sizes[0];
        double row_loss = c->arithmetic->predict(c, x, label, logits, logits + classes);
        total = c->arithmetic->add(total, row_loss);
        finite = finite && all_finite(logits, classes);
        right += best_class(logits, classes) == label;
    }
    free(logits);
    *loss = c->arithmetic->mean(total, data->n);
    *accuracy = (double)right / (double)data->n;
    return finite && isfinite(*loss);
}

/* U7 */
static bool is_allowed(const Classifier *c, size_t n, const Schedule *s) {
    if (s->epochs < 1 || s->epochs > 100000) return false;
    if (!s->full_batch) {
        if (s->batch < 1 || s->batch > 1000000) return false;
        if (s->epochs * (((int64_t)n + s->batch - 1) / s->batch) > 100000) return false;
        if (s->seed > INT64_MAX - (c->epochs + s->epochs - 1)) return false;
    }
    for (size_t k = 0; k < c->n_stages; k++)
        if (c->arithmetic->rounded(c->stages[k].probability) >= 1.0) return false;
    double rate = c->arithmetic->rounded(s->rate);
    return isfinite(rate) && rate > 0.0;
}

/* U2 and U3 */
static double run_epoch(Classifier *c, const Examples *data, const Schedule *s) {
    size_t n = data->n, batch = s->full_batch ? n : (size_t)s->batch, *order = counting(n);
    Rng rng = rng_new((uint64_t)s->seed + (uint64_t)c->epochs);
    if (!s->full_batch) rng_shuffle(&rng, order, n);
    double total = 0.0;
    for (size_t start = 0; start < n; start += batch) {
        size_t rows = n - start < batch ? n - start : batch;
        Sums sums = {NEW(double, c->m->n_w), NEW(double, c->m->n_b), total};
        c->updates++;
        for (size_t k = 0; k < rows; k++) c->arithmetic->add_row(c, data, order[start + k], &sums);
        c->arithmetic->step(c->m, s->optimizer, &sums, rows, s->rate);
        total = sums.loss;
        free(sums.w);
        free(sums.b);
    }
    free(order);
    c->epochs++;
    return c->arithmetic->mean(total, n);
}

static void reset_optimizer(Mlp *m) {
    for (size_t k = 0; k < m->n_w; k++) m->mw[k] = m->vw[k] = 0.0;
    for (size_t k = 0; k < m->n_b; k++) m->mb[k] = m->vb[k] = 0.0;
    m->t = 0;
}

/* All that U5 keeps, between classifiers of one shape. */
static void copy_state(Classifier *to, const Classifier *from) {
    const Mlp *m = from->m;
    double *targets[] = {to->m->w, to->m->mw, to->m->vw, to->m->b, to->m->mb, to->m->vb};
    const double *sources[] = {m->w, m->mw, m->vw, m->b, m->mb, m->vb};
    for (int k = 0; k < 6; k++)
        memcpy(targets[k], sources[k], (k < 3 ? m->n_w : m->n_b) * sizeof(double));
    to->m->t = m->t;
    to->epochs = from->epochs;
    to->updates = from->updates;
}

static Mlp *same_shape(const Mlp *m) {
    int64_t sizes[DENSE_MAX_STAGES + 1];
    for (size_t l = 0; l <= m->n_layers; l++) sizes[l] = (int64_t)m->sizes[l];
    return mlp_zeros(sizes, m->n_layers + 1);
}

DenseFit dense_fit(Classifier *c, const Examples *training, const Examples *validation,
                   Schedule schedule, DenseCallback *callback, void *context) {
    DenseFit fit = {.status = MLP_REFUSED};
    double accuracy, held_loss = 0.0, lowest = INFINITY;
    if (!is_allowed(c, training->n, &schedule) || (schedule.select_best && !validation)) return fit;
    if (!measure(c, training, &fit.initial_loss, &accuracy)) return fit;
    if (schedule.optimizer != c->optimizer) reset_optimizer(c->m);
    c->optimizer = schedule.optimizer;

    Classifier best = {.m = same_shape(c->m)};
    bool finite = true;
    for (int64_t k = 0; finite && k < schedule.epochs; k++) {
        double loss = run_epoch(c, training, &schedule);
        finite = isfinite(loss) && mlp_is_finite(c->m) &&
                 (!validation || measure(c, validation, &held_loss, &accuracy));
        if (finite && schedule.select_best && held_loss < lowest) {
            lowest = held_loss;
            copy_state(&best, c);
        }
        if (finite && callback) callback(c, loss, validation ? &held_loss : NULL, context);
    }
    if (finite && schedule.select_best) copy_state(c, &best);
    mlp_free(best.m);
    finite = finite && measure(c, training, &fit.training_loss, &fit.training_accuracy);
    fit.status = finite ? MLP_TRAINED : MLP_DIVERGED;
    return fit;
}
