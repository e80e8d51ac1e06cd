/* Glue: the regressor's operations. */
#include <math.h>

#include "ops_network.h"

typedef struct {
    size_t n;
    double *X, *Y;
} Rows;

/* As keep_mlp. */
static MinMax *keep_minmax(MinMax *mm) {
    static MinMax *kept;
    minmax_free(kept);
    return kept = mm;
}

static bool get_rows(const Json *in, const Mlp *m, Rows *rows) {
    if (!m) return false;
    int64_t n = get_int(in, "n");
    *rows = (Rows){(size_t)n, get_matrix(in, "X", n, m->sizes[0]),
                   get_matrix(in, "Y", n, m->sizes[m->n_layers])};
    return rows->X && rows->Y;
}

static BestRule get_best_rule(const Json *in) {
    return has_text(in, "best_rule", "nurl") ? BEST_NURL : BEST_LOWEST;
}

static bool get_cfg(const Json *in, MlpCfg *cfg) {
    const Json *c = get(in, "cfg");
    *cfg = (MlpCfg){
        .lr = get_float(c, "lr"), .alpha = get_float(c, "alpha"),
        .max_iter = get_int(c, "max_iter"), .batch = get_int(c, "batch"),
        .early_stop = has_text(c, "early_stop", "true"), .val_frac = get_float(c, "val_frac"),
        .n_no_change = get_int(c, "n_no_change"), .tol = get_float(c, "tol"),
        .seed = (uint64_t)get_int(c, "seed"), .best_rule = get_best_rule(c),
    };
    return cfg->best_rule == BEST_NURL || has_text(c, "best_rule", "lowest");
}

static bool put_outcome(const Mlp *m, MlpTrain report) {
    if (report.status == MLP_DIVERGED) put_diverged(report.n_iter);
    if (report.status != MLP_TRAINED) return report.status == MLP_DIVERGED;
    put_int("n_iter", report.n_iter);
    put_bool("stopped_early", report.stopped_early);
    put_float("loss", report.loss);
    put_float("best_val", report.best_val);
    put_state(m);
    return put_parameters(m);
}

static bool put_range(const MinMax *mm) {
    if (!mm) return false;
    put_floats("lo", mm->lo, mm->n_cols);
    put_floats("hi", mm->hi, mm->n_cols);
    return true;
}

static bool op_new(const Json *in) {
    uint64_t seed = (uint64_t)get_int(in, "seed");
    return put_parameters(keep_mlp(mlp_new(get_ints(in, "sizes"), length(in, "sizes"), seed)));
}

static bool op_minmax(const Json *in) {
    int64_t n = get_int(in, "n"), n_new = get_int(in, "n_new");
    size_t d = (size_t)get_int(in, "d");
    double *X = get_matrix(in, "X", n, d), *X_new = get_matrix(in, "X_new", n_new, d);
    MinMax *mm = X && X_new ? keep_minmax(minmax_fit(X, (size_t)n, d)) : NULL;
    if (!mm || !minmax_apply(mm, X_new, (size_t)n_new)) return false;
    put_floats("scaled", X_new, (size_t)n_new * d);
    return put_range(mm);
}

static bool op_predict(const Json *in) {
    Mlp *m = get_network(in);
    double *X = m ? get_matrix(in, "X", get_int(in, "n"), m->sizes[0]) : NULL;
    if (!X) return false;
    size_t n = (size_t)get_int(in, "n"), dout = m->sizes[m->n_layers];
    double *outputs = SCRATCH(double, n * dout);
    for (size_t row = 0; row < n; row++)
        if (!mlp_predict(m, X + row * m->sizes[0], outputs + row * dout)) return false;
    put_floats("outputs", outputs, n * dout);
    return true;
}

static bool op_mse(const Json *in) {
    Mlp *m = get_network(in);
    Rows rows;
    if (!get_rows(in, m, &rows)) return false;
    double mse = mlp_mse(m, rows.X, rows.Y, until_answered(counting(rows.n)), rows.n);
    put_float("mse", mse);
    return isfinite(mse);
}

static bool op_gradients(const Json *in) {
    Mlp *m = get_network(in);
    Rows rows;
    if (!get_rows(in, m, &rows) || rows.n == 0 || !mlp_is_finite(m)) return false;
    Sums sums = {SCRATCH(double, m->n_w), SCRATCH(double, m->n_b), 0.0};
    mlp_add_batch(m, rows.X, rows.Y, until_answered(counting(rows.n)), rows.n, &sums);
    put_float("squared_error", sums.loss);
    put_floats("gw", sums.w, m->n_w);
    put_floats("gb", sums.b, m->n_b);
    return true;
}

static bool op_step_size(const Json *in) {
    put_open("floats", '[');
    for (const Json *t = get(in, "t")->first; t; t = t->next)
        put_float(NULL, adam_step_size(get_float(in, "lr"), int_of(t)));
    put_close(']');
    return true;
}

static bool op_adam(const Json *in) {
    Mlp *m = get_network(in);
    if (!m || length(in, "gw") != m->n_w || length(in, "gb") != m->n_b) return false;
    Sums sums = {get_floats(in, "gw"), get_floats(in, "gb"), 0.0};
    adam_step(m, &sums, (size_t)get_int(in, "batch"), get_float(in, "lr"), get_float(in, "alpha"));
    put_state(m);
    return put_parameters(m);
}

static bool op_steps(const Json *in) {
    Mlp *m = get_network(in);
    Rows rows;
    if (!get_rows(in, m, &rows)) return false;
    MlpCfg cfg = {.lr = get_float(in, "lr"), .alpha = get_float(in, "alpha")};
    size_t batch = (size_t)get_int(in, "batch");
    int64_t step = 0;
    put_open("steps", '[');
    for (const Json *order = get(in, "orders")->first; order; order = order->next) {
        size_t *chosen = SCRATCH(size_t, order->count), count = 0;
        double total = 0.0;
        for (const Json *row = order->first; row; row = row->next) {
            chosen[count++] = (size_t)int_of(row);
            if (count < batch && row->next) continue;
            total = mlp_step(m, rows.X, rows.Y, chosen, count, total, &cfg);
            count = 0;
            put_open(NULL, '{');
            put_int("step", ++step);
            put_float("squared_error", total);
            put_parameters(m);
            put_close('}');
        }
    }
    put_close(']');
    return true;
}

static bool op_split(const Json *in) {
    size_t n_val = validation_size((size_t)get_int(in, "n"), get_float(in, "val_frac"));
    put_int("n_val", (int64_t)n_val);
    return n_val > 0;
}

static bool op_stop(const Json *in) {
    StopRule rule = {.tol = get_float(in, "tol"), .patience = get_int(in, "n_no_change"),
                     .best_rule = get_best_rule(in)};
    double *criteria = get_floats(in, "criteria");
    size_t run = 0;
    bool tripped = false;
    for (; run < length(in, "criteria") && !tripped; run++)
        tripped = stop_rule_observe(&rule, (int64_t)run + 1, criteria[run]);
    put_int("n_iter", (int64_t)run);
    put_bool("stopped_early", tripped);
    put_int("best_epoch", rule.best_epoch);
    put_float("best_val", rule.best_val);
    return true;
}

static void put_epoch(const Mlp *m, int64_t epoch, double loss, double criterion, void *every) {
    if (epoch % *(int64_t *)every != 0) return;
    put_open(NULL, '{');
    put_int("epoch", epoch);
    put_parameters(m);
    put_float("loss", loss);
    put_float("criterion", criterion);
    put_close('}');
}

static bool op_train(const Json *in) {
    Mlp *m = get_network(in);
    Rows rows;
    MlpCfg cfg;
    int64_t every = get_int(in, "every");
    if (!get_rows(in, m, &rows) || !get_cfg(in, &cfg)) return false;
    put_open("epochs", '[');
    MlpTrain report = mlp_train(m, rows.X, rows.n, rows.Y, cfg, put_epoch, &every);
    put_close(']');
    return put_outcome(m, report);
}

static bool op_fit(const Json *in) {
    Rows rows;
    MlpCfg cfg;
    if (!get_rows(in, get_shape(in), &rows) || !get_cfg(in, &cfg)) return false;
    MlpFit fit = mlp_fit(get_ints(in, "sizes"), length(in, "sizes"), rows.X, rows.n, rows.Y, cfg,
                         get_int(in, "restarts"));
    return put_outcome(keep_mlp(fit.model), fit.report);
}

static bool op_save(const Json *in) {
    Mlp *m = get_network(in);
    if (m) put_text("text", until_answered(mlp_save(m)));
    return m != NULL;
}

static bool op_load(const Json *in) {
    Text text = get(in, "text")->text;
    Mlp *m = keep_mlp(mlp_load(text.chars, text.length));
    if (m) put_indices("sizes", m->sizes, m->n_layers + 1);
    return put_parameters(m);
}

static bool op_minmax_save(const Json *in) {
    MinMax mm = {length(in, "lo"), get_floats(in, "lo"), get_floats(in, "hi")};
    if (length(in, "hi") != mm.n_cols) return false;
    put_text("text", until_answered(minmax_save(&mm)));
    return true;
}

static bool op_minmax_load(const Json *in) {
    Text text = get(in, "text")->text;
    return put_range(keep_minmax(minmax_load(text.chars, text.length)));
}

const Operation REGRESSOR_OPERATIONS[] = {
    {"new", op_new},     {"minmax", op_minmax},       {"predict", op_predict},
    {"mse", op_mse},     {"gradients", op_gradients}, {"step_size", op_step_size},
    {"adam", op_adam},   {"steps", op_steps},         {"split", op_split},
    {"stop", op_stop},   {"train", op_train},         {"fit", op_fit},
    {"save", op_save},   {"load", op_load},           {"minmax_save", op_minmax_save},
    {"minmax_load", op_minmax_load},                  {NULL, NULL},
};
