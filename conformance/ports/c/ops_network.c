#include "ops_network.h"

#include <string.h>

Mlp *keep_mlp(Mlp *m) {
    static Mlp *kept;
    mlp_free(kept);
    return kept = m;
}

static bool fill(double *buffer, size_t count, const Json *in, const char *key) {
    return length(in, key) == count && memcpy(buffer, get_floats(in, key), count * sizeof *buffer);
}

Mlp *get_shape(const Json *in) {
    return keep_mlp(mlp_zeros(get_ints(in, "sizes"), length(in, "sizes")));
}

Mlp *get_network(const Json *in) {
    Mlp *m = get_shape(in);
    if (!m || !fill(m->w, m->n_w, in, "w") || !fill(m->b, m->n_b, in, "b")) return NULL;
    if (!json_get(in, "adam") || is_null(in, "adam")) return m;
    const Json *state = get(in, "adam");
    m->t = get_int(state, "t");
    bool filled = fill(m->mw, m->n_w, state, "mw") && fill(m->vw, m->n_w, state, "vw") &&
                  fill(m->mb, m->n_b, state, "mb") && fill(m->vb, m->n_b, state, "vb");
    return filled ? m : NULL;
}

bool put_parameters(const Mlp *m) {
    if (!m) return false;
    put_floats("w", m->w, m->n_w);
    put_floats("b", m->b, m->n_b);
    return true;
}

void put_state(const Mlp *m) {
    put_int("t", m->t);
    put_floats("mw", m->mw, m->n_w);
    put_floats("vw", m->vw, m->n_w);
    put_floats("mb", m->mb, m->n_b);
    put_floats("vb", m->vb, m->n_b);
}
