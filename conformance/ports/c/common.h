/* Memory, bit patterns and growing text. */
#ifndef COMMON_H
#define COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed memory. Running out of it ends the program. */
void *allocate(size_t count, size_t size);
#define NEW(type, count) ((type *)allocate(count, sizeof(type)))

uint64_t pattern_of(double x);
double double_of(uint64_t pattern);
int64_t as_signed(uint64_t word);
bool all_finite(const double *values, size_t count);
size_t *counting(size_t n); /* 0, 1, ..., n - 1 */

/* Start from {0}, and free `chars` at the end. */
typedef struct {
    char *chars;
    size_t length, room;
} Text;

void text_add(Text *text, const char *chars, size_t count);
void text_put(Text *text, const char *string);
void text_int(Text *text, int64_t value);

#endif
