#include <float.h>
#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16
#error "this target keeps floats in a wider format; on x86, build with -msse2 -mfpmath=sse"
#endif

#define real float
#define ARITHMETIC FLOAT32
#include "dense_real.h"
