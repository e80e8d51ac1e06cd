/* NURL's mlp in C99. Build with -ffp-contract=off, and never with -ffast-math.
 *
 * Data is flat and row-major, and its widths are those of the network. A function that returns
 * NULL or false has refused its input.
 */
#ifndef MLP_H
#define MLP_H

#include "common.h"

#define MLP_MAX_LAYERS 1000
#define MLP_MAX_PARAMETERS 10000000

typedef struct {
    size_t n_layers, n_w, n_b, n_a;
    size_t *sizes, *w_off, *b_off, *a_off;
    double *w, *b;
    double *mw, *vw, *mb, *vb; /* Adam's moments */
    int64_t t;
} Mlp;

/* Running totals over rows: a gradient sum for each parameter, and the squared error. */
typedef struct {
    double *w, *b, loss;
} Sums;

typedef enum { BEST_LOWEST, BEST_NURL } BestRule;

typedef struct {
    double lr, alpha;
    int64_t max_iter, batch;
    bool early_stop;
    double val_frac;
    int64_t n_no_change;
    double tol;
    uint64_t seed;
    BestRule best_rule;
} MlpCfg;

typedef enum { MLP_TRAINED, MLP_REFUSED, MLP_DIVERGED } MlpStatus;

typedef struct {
    MlpStatus status;
    int64_t n_iter; /* If training diverged, the epoch in which it did. */
    double loss, best_val;
    bool stopped_early;
} MlpTrain;

typedef struct {
    Mlp *model; /* NULL unless the report's status is MLP_TRAINED */
    MlpTrain report;
} MlpFit;

typedef struct {
    double tol;
    int64_t patience;
    BestRule best_rule;
    double mark, best_val;
    int64_t stalls, best_epoch;
} StopRule;

typedef struct {
    size_t n_cols;
    double *lo, *hi;
} MinMax;

typedef void MlpCallback(const Mlp *m, int64_t epoch, double loss, double criterion, void *context);

/* network.c */
bool mlp_count(const int64_t *sizes, size_t count, size_t *n_w, size_t *n_b);
Mlp *mlp_zeros(const int64_t *sizes, size_t count);
Mlp *mlp_new(const int64_t *sizes, size_t count, uint64_t seed);
void mlp_free(Mlp *m);
bool mlp_is_finite(const Mlp *m);
bool mlp_predict(const Mlp *m, const double *x, double *outputs);
double mlp_mse(const Mlp *m, const double *X, const double *Y, const size_t *rows, size_t n);
void mlp_add_batch(const Mlp *m, const double *X, const double *Y, const size_t *rows, size_t n,
                   Sums *sums);

/* adam.c */
double power(double beta, int64_t t);
double adam_step_size(double lr, int64_t t);
void adam_step(Mlp *m, const Sums *sums, size_t batch, double lr, double alpha);

/* training.c. After MLP_DIVERGED, mlp_train leaves the network as it then was. */
MlpCfg mlp_cfg_default(void);
size_t validation_size(size_t n, double val_frac); /* 0 is a refusal */
bool stop_rule_observe(StopRule *rule, int64_t epoch, double criterion); /* whether it trips */
double mlp_step(Mlp *m, const double *X, const double *Y, const size_t *rows, size_t n,
                double squared_error, const MlpCfg *cfg);
MlpTrain mlp_train(Mlp *m, const double *X, size_t n, const double *Y, MlpCfg cfg,
                   MlpCallback *callback, void *context);
MlpFit mlp_fit(const int64_t *sizes, size_t count, const double *X, size_t n, const double *Y,
               MlpCfg cfg, int64_t restarts);

/* scaler.c. After a refusal, minmax_apply leaves X partly scaled. */
MinMax *minmax_zeros(size_t n_cols);
MinMax *minmax_fit(const double *X, size_t n, size_t d);
bool minmax_apply(const MinMax *mm, double *X, size_t n);
void minmax_free(MinMax *mm);

/* files.c. The caller frees the text. */
char *mlp_save(const Mlp *m);
Mlp *mlp_load(const char *text, size_t length);
char *minmax_save(const MinMax *mm);
MinMax *minmax_load(const char *text, size_t length);

#endif
