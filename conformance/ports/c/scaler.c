/* The min-max scaler (SPEC S). */
#include <stdlib.h>

#include "mlp.h"

MinMax *minmax_zeros(size_t n_cols) {
    MinMax *mm = NEW(MinMax, 1);
    *mm = (MinMax){n_cols, NEW(double, n_cols), NEW(double, n_cols)};
    return mm;
}

MinMax *minmax_fit(const double *X, size_t n, size_t d) {
    if (n == 0 || d == 0 || !all_finite(X, n * d)) return NULL;
    MinMax *mm = minmax_zeros(d);
    for (size_t k = 0; k < n * d; k++) {
        size_t c = k % d;
        if (k < d || X[k] < mm->lo[c]) mm->lo[c] = X[k];
        if (k < d || X[k] > mm->hi[c]) mm->hi[c] = X[k];
    }
    return mm;
}

bool minmax_apply(const MinMax *mm, double *X, size_t n) {
    size_t d = mm->n_cols;
    if (!all_finite(X, n * d)) return false;
    for (size_t k = 0; k < n * d; k++) {
        double lo = mm->lo[k % d], span = mm->hi[k % d] - lo;
        X[k] = span == 0.0 ? 0.0 : (X[k] - lo) / span;
    }
    return all_finite(X, n * d);
}

void minmax_free(MinMax *mm) {
    if (!mm) return;
    free(mm->lo);
    free(mm->hi);
    free(mm);
}
