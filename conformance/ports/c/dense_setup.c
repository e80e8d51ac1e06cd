/* What does not depend on the precision: limits, initial values, partitions and dropout keys. */
#include <math.h>
#include <stdlib.h>

#include "dense.h"
#include "rng.h"

/* N1 */
bool dense_is_valid(const Classifier *c) {
    size_t layers = 0;
    for (size_t s = 0; s < c->n_stages; s++) {
        double p = c->stages[s].probability;
        if (!(p >= 0.0 && p < 1.0)) return false;
        layers += c->stages[s].kind == DENSE;
    }
    return layers == c->m->n_layers && c->m->n_w + c->m->n_b <= DENSE_MAX_PARAMETERS &&
           c->stages[0].kind == DENSE && c->stages[c->n_stages - 1].kind == DENSE;
}

/* N2 */
bool dense_initialize(Mlp *m, const Initialization *initializations, int64_t seed,
                      const Arithmetic *arithmetic) {
    if (m->n_layers > DENSE_MAX_STAGES || m->n_w + m->n_b > DENSE_MAX_PARAMETERS) return false;
    if (seed > INT64_MAX - (int64_t)(m->n_layers - 1)) return false;
    for (size_t l = 0; l < m->n_layers; l++) {
        Rng rng = rng_new((uint64_t)seed + l);
        size_t fan = m->sizes[l] + (initializations[l] == XAVIER ? m->sizes[l + 1] : 0);
        double bound = initializations[l] == SEEDED ? 0.5 : sqrt(6.0 / (double)fan);
        for (size_t k = m->w_off[l]; k < m->w_off[l + 1]; k++)
            m->w[k] = arithmetic->rounded(rng_uniform(&rng, bound));
    }
    return true;
}

static size_t held_out(double share, size_t n, size_t most) {
    size_t count = (size_t)round(share * (double)n);
    return count < most ? count : most;
}

/* D2 */
bool dense_partition(const int64_t *labels, size_t n, double validation, double test, uint64_t seed,
                     Role *roles) {
    if (!(validation >= 0.0 && test >= 0.0 && validation + test < 1.0)) return false;
    Rng rng = rng_new(seed);
    size_t *rows = NEW(size_t, n), placed = 0;
    for (int64_t label = 0; placed < n; label++) {
        size_t count = 0;
        for (size_t row = 0; row < n; row++)
            if (labels[row] == label) rows[count++] = row;
        if (count == 0) continue;
        rng_shuffle(&rng, rows, count);
        size_t n_test = held_out(test, count, count - 1);
        size_t n_val = held_out(validation, count, count - 1 - n_test);
        for (size_t k = 0; k < count; k++)
            roles[rows[k]] = k < n_test ? TEST : k < n_test + n_val ? VALIDATION : TRAIN;
        placed += count;
    }
    free(rows);
    return true;
}

/* K2 */
uint64_t dropout_key(uint64_t seed, int64_t update, size_t position, int64_t row_id) {
    return splitmix(splitmix(splitmix(seed, (uint64_t)update), position + 1), (uint64_t)row_id + 1);
}
