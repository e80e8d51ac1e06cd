#include "elementary.h"

#include <math.h>

static const double LN2_HIGH = 0.6931471803691238, LN2_LOW = 1.9082149292705877e-10;
static const double INVERSE_LN2 = 1.4426950408889634, ROOT_HALF = 0.7071067811865476;

/* The small p and the integer k for which exp(x) = 2^k (1 + p). */
static double reduce(double x, int *k) {
    *k = (int)floor((x * INVERSE_LN2) + 0.5);
    double r = (x - (*k * LN2_HIGH)) - (*k * LN2_LOW);
    double q = 0.0, factorial = 6227020800.0; /* 13! */
    for (int n = 13; n >= 2; factorial /= n--) q = (q * r) + (1.0 / factorial);
    return r + ((r * r) * q);
}

double portable_exp(double x) {
    if (isnan(x)) return x;
    if (x > 710.0) return INFINITY;
    if (x < -746.0) return 0.0;
    int k;
    double p = reduce(x, &k);
    int half = (int)floor(k / 2.0);
    return ((1.0 + p) * ldexp(1.0, half)) * ldexp(1.0, k - half);
}

double portable_log(double x) {
    if (x == 0.0) return -INFINITY;
    if (x < 0.0) return NAN;
    if (!isfinite(x)) return x;
    int k;
    double m = frexp(x, &k);
    if (m < ROOT_HALF) {
        m *= 2.0;
        k -= 1;
    }
    double f = m - 1.0, s = f / (2.0 + f), z = s * s, q = 0.0;
    for (int n = 23; n >= 3; n -= 2) q = (q * z) + (2.0 / n);
    return (k * LN2_HIGH) + (f - ((s * (f - (z * q))) - (k * LN2_LOW)));
}

double portable_tanh(double x) {
    if (isnan(x)) return x;
    if (fabs(x) > 20.0) return copysign(1.0, x);
    int k;
    double p = reduce(2.0 * fabs(x), &k), scale = ldexp(1.0, k);
    return copysign(((scale - 1.0) + (scale * p)) / ((scale + 1.0) + (scale * p)), x);
}
