/* The validation split, the stop rule, the training loop and restarts (SPEC V and T). */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mlp.h"
#include "rng.h"

MlpCfg mlp_cfg_default(void) {
    return (MlpCfg){.lr = 0.001, .alpha = 0.0001, .max_iter = 500, .early_stop = true,
                    .val_frac = 0.1, .n_no_change = 10, .tol = 0.0001, .seed = 42};
}

static bool is_valid(const MlpCfg *cfg) {
    double floats[] = {cfg->lr, cfg->alpha, cfg->tol, cfg->val_frac};
    return all_finite(floats, 4) && cfg->lr > 0.0 && cfg->alpha >= 0.0 && cfg->tol >= 0.0 &&
           cfg->max_iter >= 1 && cfg->batch >= 0 && cfg->n_no_change >= 1;
}

size_t validation_size(size_t n, double val_frac) {
    if (!(val_frac > 0.0 && val_frac < 1.0)) return 0;
    size_t n_val = (size_t)round(val_frac * (double)n); /* round, not rint: halves go up */
    if (n_val < 1) n_val = 1;
    return n_val < n ? n_val : n / 5;
}

bool stop_rule_observe(StopRule *rule, int64_t epoch, double criterion) {
    bool gain = epoch == 1 || criterion < (rule->mark - rule->tol);
    bool lowest = epoch == 1 || criterion < rule->best_val;
    if (gain) rule->mark = criterion;
    rule->stalls = gain ? 0 : rule->stalls + 1;
    if (rule->best_rule == BEST_NURL ? gain : lowest) {
        rule->best_epoch = epoch;
        rule->best_val = criterion;
    }
    return rule->stalls >= rule->patience;
}

/* One batch. The squared error is one running total that passes through all of an epoch. */
double mlp_step(Mlp *m, const double *X, const double *Y, const size_t *rows, size_t n,
                double squared_error, const MlpCfg *cfg) {
    Sums sums = {NEW(double, m->n_w), NEW(double, m->n_b), squared_error};
    mlp_add_batch(m, X, Y, rows, n, &sums);
    adam_step(m, &sums, n, cfg->lr, cfg->alpha);
    free(sums.w);
    free(sums.b);
    return sums.loss;
}

static double run_epoch(Mlp *m, const double *X, const double *Y, const size_t *order, size_t n,
                        const MlpCfg *cfg) {
    size_t batch = cfg->batch ? (size_t)cfg->batch : 200;
    double total = 0.0;
    for (size_t start = 0; start < n; start += batch)
        total = mlp_step(m, X, Y, order + start, n - start < batch ? n - start : batch, total, cfg);
    return total / (double)(n * m->sizes[m->n_layers]);
}

MlpTrain mlp_train(Mlp *m, const double *X, size_t n, const double *Y, MlpCfg cfg,
                   MlpCallback *callback, void *context) {
    size_t n_val = cfg.early_stop ? validation_size(n, cfg.val_frac) : 0, n_train = n - n_val;
    if (n == 0 || !is_valid(&cfg) || (cfg.early_stop && n_val == 0) || !mlp_is_finite(m) ||
        !all_finite(X, n * m->sizes[0]) || !all_finite(Y, n * m->sizes[m->n_layers]))
        return (MlpTrain){.status = MLP_REFUSED};

    Rng rng = rng_new(cfg.seed);
    size_t *order = counting(n);
    rng_shuffle(&rng, order, n);
    double *best_w = NEW(double, m->n_w), *best_b = NEW(double, m->n_b);
    StopRule rule = {.tol = cfg.tol, .patience = cfg.n_no_change, .best_rule = cfg.best_rule};
    MlpTrain report = {.status = MLP_TRAINED};

    while (report.n_iter < cfg.max_iter && !report.stopped_early) {
        int64_t epoch = ++report.n_iter;
        rng_shuffle(&rng, order, n_train);
        report.loss = run_epoch(m, X, Y, order, n_train, &cfg);
        double criterion = cfg.early_stop ? mlp_mse(m, X, Y, order + n_train, n_val) : report.loss;
        if (!isfinite(report.loss) || !isfinite(criterion) || !mlp_is_finite(m)) {
            report.status = MLP_DIVERGED;
            break;
        }
        report.stopped_early = stop_rule_observe(&rule, epoch, criterion);
        report.best_val = rule.best_val;
        if (rule.best_epoch == epoch) {
            memcpy(best_w, m->w, m->n_w * sizeof *best_w);
            memcpy(best_b, m->b, m->n_b * sizeof *best_b);
        }
        if (callback) callback(m, epoch, report.loss, criterion, context);
    }

    if (cfg.early_stop && report.status == MLP_TRAINED) {
        memcpy(m->w, best_w, m->n_w * sizeof *best_w);
        memcpy(m->b, best_b, m->n_b * sizeof *best_b);
    }
    free(best_w);
    free(best_b);
    free(order);
    return report;
}

MlpFit mlp_fit(const int64_t *sizes, size_t count, const double *X, size_t n, const double *Y,
               MlpCfg cfg, int64_t restarts) {
    MlpFit best = {NULL, {.status = MLP_REFUSED}};
    for (int64_t r = 0; r == 0 || r < restarts; r++, cfg.seed++) {
        Mlp *m = mlp_new(sizes, count, cfg.seed);
        if (!m) break;
        MlpTrain report = mlp_train(m, X, n, Y, cfg, NULL, NULL);
        if (report.status != MLP_TRAINED) {
            mlp_free(m);
            mlp_free(best.model);
            return (MlpFit){NULL, report};
        }
        bool wins = r == 0 || report.best_val < best.report.best_val;
        mlp_free(wins ? best.model : m);
        if (wins) best = (MlpFit){m, report};
    }
    return best;
}
