/* Glue: the classifier's operations. */
#include "dense.h"
#include "elementary.h"
#include "ops_network.h"

static const Arithmetic *get_arithmetic(const Json *in) {
    return has_text(in, "precision", "Float32") ? &FLOAT32 : &FLOAT64;
}

static StageKind get_kind(const Json *in, const char *key) {
    const char *names[] = {"dense", "relu", "tanh", "sigmoid"};
    for (int kind = DENSE; kind < DROPOUT; kind++)
        if (has_text(in, key, names[kind])) return (StageKind)kind;
    return DROPOUT;
}

static Optimizer get_optimizer(const Json *in) {
    return has_text(in, "optimizer", "adam") ? ADAM : SGD;
}

static bool get_classifier(const Json *in, Classifier *c) {
    *c = (Classifier){.arithmetic = get_arithmetic(in), .m = get_network(in)};
    if (!c->m || length(in, "stages") > DENSE_MAX_STAGES) return false;
    for (const Json *item = get(in, "stages")->first; item; item = item->next) {
        StageKind kind = get_kind(item, "kind");
        double probability = kind == DROPOUT ? get_float(item, "probability") : 0.0;
        c->stages[c->n_stages++] = (Stage){kind, probability};
    }
    if (json_get(in, "objective")) {
        c->objective = has_text(in, "objective", "mse") ? SOFTMAX_MSE : CROSS_ENTROPY;
        c->dropout_seed = (uint64_t)get_int(in, "dropout_seed");
    }
    return dense_is_valid(c);
}

typedef struct {
    const Arithmetic *arithmetic;
    size_t d;
    double *center, *scale;
} Scaling;

/* From the rows in `in`, or the one that changes nothing. */
static Scaling get_scaling(const Json *in, size_t d, bool standardize) {
    Scaling s = {get_arithmetic(in), d, SCRATCH(double, d), SCRATCH(double, d)};
    double *X = get_matrix(in, "X", get_int(in, "n"), d);
    for (size_t k = 0; k < d; k++) s.scale[k] = 1.0;
    if (X && standardize) s.arithmetic->fit_scaling(X, length(in, "X") / d, d, s.center, s.scale);
    return s;
}

static void put_scaling(Scaling s) {
    put_floats("center", s.center, s.d);
    put_floats("scale", s.scale, s.d);
}

static bool get_examples(const Json *in, Scaling s, Examples *data) {
    size_t n = (size_t)get_int(in, "n");
    double *X = get_matrix(in, "X", (int64_t)n, s.d);
    if (!X) return false;
    s.arithmetic->scale(X, n, s.d, s.center, s.scale);
    *data = (Examples){n, X, json_get(in, "labels") ? get_ints(in, "labels") : NULL,
                       json_get(in, "row_ids") ? get_ints(in, "row_ids") : NULL};
    return all_finite(X, n * s.d);
}

static bool get_unscaled(const Json *in, Classifier *c, Examples *data) {
    return get_classifier(in, c) && get_examples(in, get_scaling(in, c->m->sizes[0], false), data);
}

static bool op_function(const Json *in) {
    const Arithmetic *a = get_arithmetic(in);
    double *values = get_floats(in, "x");
    for (size_t k = 0; k < length(in, "x"); k++) {
        double x = a->rounded(values[k]);
        if (has_text(in, "name", "round")) values[k] = x;
        else if (has_text(in, "name", "exp")) values[k] = a->rounded(portable_exp(x));
        else if (has_text(in, "name", "log")) values[k] = a->rounded(portable_log(x));
        else values[k] = a->activate(get_kind(in, "name"), x);
    }
    put_floats("floats", values, length(in, "x"));
    return true;
}

static bool op_dense_new(const Json *in) {
    Mlp *m = get_shape(in);
    Initialization *kinds = SCRATCH(Initialization, length(in, "sizes")), *next = kinds;
    for (const Json *item = get(in, "initializations")->first; item; item = item->next)
        *next++ = is_text(item, "he") ? HE : is_text(item, "xavier") ? XAVIER : SEEDED;
    return m && dense_initialize(m, kinds, get_int(in, "seed"), get_arithmetic(in)) &&
           put_parameters(m);
}

static bool op_partition(const Json *in) {
    const char *keys[] = {"train_rows", "validation_rows", "test_rows"};
    size_t n = length(in, "labels");
    Role *roles = SCRATCH(Role, n);
    if (!dense_partition(get_ints(in, "labels"), n, get_float(in, "validation_share"),
                         get_float(in, "test_share"), (uint64_t)get_int(in, "seed"), roles))
        return false;
    for (int role = TRAIN; role <= TEST; role++) {
        put_open(keys[role], '[');
        for (size_t row = 0; row < n; row++)
            if (roles[row] == (Role)role) put_int(NULL, (int64_t)row);
        put_close(']');
    }
    return true;
}

static bool op_standardize(const Json *in) {
    Scaling scaling = get_scaling(in, (size_t)get_int(in, "d"), true);
    Examples data;
    if (!get_examples(in, scaling, &data)) return false;
    put_scaling(scaling);
    put_floats("scaled", data.X, data.n * scaling.d);
    return true;
}

static bool op_dropout(const Json *in) {
    uint64_t key = dropout_key((uint64_t)get_int(in, "dropout_seed"), get_int(in, "update"),
                               (size_t)get_int(in, "position"), get_int(in, "row_id"));
    double probability = get_float(in, "probability");
    put_open("floats", '[');
    for (size_t unit = 0; unit < (size_t)get_int(in, "width"); unit++)
        put_float(NULL, get_arithmetic(in)->dropout_factor(key, unit, probability));
    put_close(']');
    return true;
}

static bool op_dense_predict(const Json *in) {
    Classifier c;
    Examples data;
    if (!get_unscaled(in, &c, &data)) return false;
    size_t classes = c.m->sizes[c.m->n_layers], count = data.n * classes;
    double *logits = SCRATCH(double, count), *probabilities = SCRATCH(double, count);
    put_open("classes", '[');
    for (size_t row = 0, at = 0; row < data.n; row++, at += classes) {
        c.arithmetic->predict(&c, data.X + row * c.m->sizes[0], 0, logits + at, probabilities + at);
        put_int(NULL, (int64_t)best_class(logits + at, classes));
    }
    put_close(']');
    put_floats("logits", logits, count);
    put_floats("probabilities", probabilities, count);
    return all_finite(logits, count);
}

static bool op_dense_gradients(const Json *in) {
    Classifier c;
    Examples data;
    if (!get_unscaled(in, &c, &data)) return false;
    Sums sums = {SCRATCH(double, c.m->n_w), SCRATCH(double, c.m->n_b), 0.0};
    c.updates = get_int(in, "update");
    for (size_t row = 0; row < data.n; row++) c.arithmetic->add_row(&c, &data, row, &sums);
    put_float("loss", sums.loss);
    put_floats("gw", sums.w, c.m->n_w);
    put_floats("gb", sums.b, c.m->n_b);
    return true;
}

static bool op_dense_update(const Json *in) {
    Mlp *m = get_network(in);
    if (!m) return false;
    Sums sums = {get_floats(in, "gw"), get_floats(in, "gb"), 0.0};
    size_t batch = (size_t)get_int(in, "batch");
    get_arithmetic(in)->step(m, get_optimizer(in), &sums, batch, get_float(in, "rate"));
    put_state(m);
    return put_parameters(m);
}

static void put_epoch(const Classifier *c, double loss, const double *held_loss, void *every) {
    if (c->epochs % *(int64_t *)every != 0) return;
    put_open(NULL, '{');
    put_int("epoch", c->epochs);
    put_parameters(c->m);
    put_float("loss", loss);
    if (held_loss) put_float("validation_loss", *held_loss);
    else put_null("validation_loss");
    put_close('}');
}

static Schedule get_schedule(const Json *in) {
    return (Schedule){
        .optimizer = get_optimizer(in), .epochs = get_int(in, "epochs"),
        .full_batch = is_null(in, "batch"), .batch = get_int(in, "batch"),
        .rate = get_float(in, "rate"), .seed = get_int(in, "seed"),
        .select_best = has_text(in, "select_best", "true"),
    };
}

typedef struct {
    DenseFit fit;
    int64_t epochs, updates;
} Result;

static void put_results(const Result *results, size_t count) {
    put_open("results", '[');
    for (size_t k = 0; k < count; k++) {
        put_open(NULL, '{');
        put_int("fit", (int64_t)k + 1);
        put_float("initial_loss", results[k].fit.initial_loss);
        put_int("kept_epoch", results[k].epochs);
        put_int("updates", results[k].updates);
        put_float("training_loss", results[k].fit.training_loss);
        put_float("training_accuracy", results[k].fit.training_accuracy);
        put_close('}');
    }
    put_close(']');
}

static bool op_dense_fit(const Json *in) {
    Classifier c;
    Examples training, held, *validation = is_null(in, "validation") ? NULL : &held;
    if (!get_classifier(in, &c)) return false;
    Scaling scaling = get_scaling(in, c.m->sizes[0], has_text(in, "standardize", "true"));
    if (!get_examples(in, scaling, &training)) return false;
    if (validation && !get_examples(get(in, "validation"), scaling, validation)) return false;

    Result *results = SCRATCH(Result, length(in, "fits")), *next = results;
    int64_t every = get_int(in, "every");
    put_open("trace", '[');
    for (const Json *item = get(in, "fits")->first; item; item = item->next) {
        DenseFit fit = dense_fit(&c, &training, validation, get_schedule(item), put_epoch, &every);
        if (fit.status == MLP_DIVERGED) put_diverged(c.epochs);
        if (fit.status != MLP_TRAINED) return fit.status == MLP_DIVERGED;
        *next++ = (Result){fit, c.epochs, c.updates};
    }
    put_close(']');
    put_results(results, length(in, "fits"));
    put_scaling(scaling);
    put_state(c.m);
    return put_parameters(c.m);
}

const Operation CLASSIFIER_OPERATIONS[] = {
    {"function", op_function},           {"dense_new", op_dense_new},
    {"partition", op_partition},         {"standardize", op_standardize},
    {"dropout", op_dropout},             {"dense_predict", op_dense_predict},
    {"dense_gradients", op_dense_gradients}, {"dense_update", op_dense_update},
    {"dense_fit", op_dense_fit},         {NULL, NULL},
};
