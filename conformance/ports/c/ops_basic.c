/* Glue: the operations on bit patterns and the generator. */
#include <math.h>

#include "protocol.h"
#include "rng.h"

static Rng get_rng(const Json *in) { return rng_new((uint64_t)get_int(in, "seed")); }

static bool op_bits(const Json *in) {
    double *floats = get_floats(in, "floats");
    int64_t *integers = get_ints(in, "integers");
    put_open("integers", '[');
    for (size_t k = 0; k < length(in, "floats"); k++) put_int64(NULL, pattern_of(floats[k]));
    put_close(']');
    put_open("floats", '[');
    for (size_t k = 0; k < length(in, "integers"); k++)
        put_float(NULL, double_of((uint64_t)integers[k]));
    put_close(']');
    return true;
}

static bool op_arithmetic(const Json *in) {
    const char *keys[] = {"sum", "product", "quotient", "root"};
    double *x = get_floats(in, "x"), *y = get_floats(in, "y");
    for (int which = 0; which < 4; which++) {
        put_open(keys[which], '[');
        for (size_t k = 0; k < length(in, "x"); k++) {
            double results[] = {x[k] + y[k], x[k] * y[k], x[k] / y[k], sqrt(fabs(x[k]))};
            put_float(NULL, results[which]);
        }
        put_close(']');
    }
    return true;
}

static bool op_next(const Json *in) {
    Rng rng = get_rng(in);
    put_open("integers", '[');
    for (int64_t k = get_int(in, "count"); k > 0; k--) put_int64(NULL, rng_next(&rng));
    put_close(']');
    return true;
}

static bool op_u01(const Json *in) {
    Rng rng = get_rng(in);
    put_open("floats", '[');
    for (int64_t k = get_int(in, "count"); k > 0; k--) put_float(NULL, rng_u01(&rng));
    put_close(']');
    return true;
}

static bool op_below(const Json *in) {
    Rng rng = get_rng(in);
    put_open("draws", '[');
    for (const Json *bound = get(in, "bounds")->first; bound; bound = bound->next)
        put_int(NULL, (int64_t)rng_below(&rng, (uint64_t)int_of(bound)));
    put_close(']');
    return true;
}

static bool op_shuffle(const Json *in) {
    Rng rng = get_rng(in);
    size_t n = (size_t)get_int(in, "n"), *order = until_answered(counting(n));
    for (const Json *count = get(in, "counts")->first; count; count = count->next)
        rng_shuffle(&rng, order, (size_t)int_of(count));
    put_indices("order", order, n);
    return true;
}

const Operation BASIC_OPERATIONS[] = {
    {"bits", op_bits},   {"arithmetic", op_arithmetic}, {"next", op_next}, {"u01", op_u01},
    {"below", op_below}, {"shuffle", op_shuffle},       {NULL, NULL},
};
