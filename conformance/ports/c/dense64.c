#define real double
#define ARITHMETIC FLOAT64
#include "dense_real.h"
