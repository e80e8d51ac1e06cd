/* The Dense classifier in C99 (SPEC part 2).
 *
 * It keeps its parameters in an Mlp. Buffers hold doubles in both precisions; in Float32 each of
 * them is exactly a float, and all arithmetic on them is done in C's `float`.
 */
#ifndef DENSE_H
#define DENSE_H

#include "mlp.h"

#define DENSE_MAX_STAGES 32
#define DENSE_MAX_PARAMETERS 1000000

typedef enum { DENSE, RELU, TANH, SIGMOID, DROPOUT } StageKind;
typedef enum { SEEDED, XAVIER, HE } Initialization;
typedef enum { CROSS_ENTROPY, SOFTMAX_MSE } Objective;
typedef enum { SGD, ADAM } Optimizer;

typedef struct {
    StageKind kind;
    double probability;
} Stage;

typedef struct Arithmetic Arithmetic;

typedef struct {
    const Arithmetic *arithmetic;
    Stage stages[DENSE_MAX_STAGES];
    size_t n_stages;
    Objective objective;
    uint64_t dropout_seed;
    Mlp *m;
    Optimizer optimizer;
    int64_t epochs, updates; /* completed so far */
} Classifier;

/* Rows as the network's inputs. Only training needs their IDs. */
typedef struct {
    size_t n;
    const double *X;
    const int64_t *labels, *ids;
} Examples;

/* All that depends on the precision. dense_real.h defines it, once for each. */
struct Arithmetic {
    double (*rounded)(double x);
    double (*add)(double x, double y);
    double (*mean)(double total, size_t count);
    double (*activate)(StageKind kind, double x);
    double (*dropout_factor)(uint64_t key, size_t unit, double probability);
    void (*fit_scaling)(const double *X, size_t n, size_t d, double *center, double *scale);
    void (*scale)(double *X, size_t n, size_t d, const double *center, const double *scale);
    /* One row outside training. Returns its loss, for `label`. */
    double (*predict)(const Classifier *c, const double *x, size_t label, double *logits,
                      double *probabilities);
    void (*add_row)(const Classifier *c, const Examples *data, size_t row, Sums *sums);
    void (*step)(Mlp *m, Optimizer optimizer, const Sums *sums, size_t batch, double rate);
};

extern const Arithmetic FLOAT64, FLOAT32;

typedef struct {
    Optimizer optimizer;
    int64_t epochs, batch;
    bool full_batch, select_best;
    double rate;
    int64_t seed;
} Schedule;

typedef struct {
    MlpStatus status; /* If it diverged, that was in the classifier's last completed epoch. */
    double initial_loss, training_loss, training_accuracy;
} DenseFit;

typedef void DenseCallback(const Classifier *c, double loss, const double *validation_loss,
                           void *context);

typedef enum { TRAIN, VALIDATION, TEST } Role;

/* dense_setup.c */
bool dense_is_valid(const Classifier *c);
bool dense_initialize(Mlp *m, const Initialization *initializations, int64_t seed,
                      const Arithmetic *arithmetic);
bool dense_partition(const int64_t *labels, size_t n, double validation, double test, uint64_t seed,
                     Role *roles);
uint64_t dropout_key(uint64_t seed, int64_t update, size_t position, int64_t row_id);

/* dense_fit.c */
size_t best_class(const double *logits, size_t classes);
DenseFit dense_fit(Classifier *c, const Examples *training, const Examples *validation,
                   Schedule schedule, DenseCallback *callback, void *context);

#endif
