#include "common.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

/* memcpy is the one way to reinterpret bits that every optimiser respects. */
uint64_t pattern_of(double x) {
    uint64_t pattern;
    memcpy(&pattern, &x, sizeof x);
    return pattern;
}

double double_of(uint64_t pattern) {
    double x;
    memcpy(&x, &pattern, sizeof x);
    return x;
}

int64_t as_signed(uint64_t word) {
    int64_t value;
    memcpy(&value, &word, sizeof word);
    return value;
}

bool all_finite(const double *values, size_t count) {
    for (size_t k = 0; k < count; k++)
        if (!isfinite(values[k])) return false;
    return true;
}

size_t *counting(size_t n) {
    size_t *order = NEW(size_t, n);
    for (size_t k = 0; k < n; k++) order[k] = k;
    return order;
}

void text_add(Text *text, const char *chars, size_t count) {
    if (text->length + count >= text->room) {
        text->room = 2 * (text->length + count) + 16;
        char *larger = NEW(char, text->room);
        if (text->chars) memcpy(larger, text->chars, text->length);
        free(text->chars);
        text->chars = larger;
    }
    memcpy(text->chars + text->length, chars, count);
    text->length += count;
    text->chars[text->length] = '\0';
}

void text_put(Text *text, const char *string) { text_add(text, string, strlen(string)); }

void text_int(Text *text, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    text_put(text, digits);
}
