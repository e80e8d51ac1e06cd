/* A strict JSON reader that keeps numbers as text, so that 64-bit integers survive. */
#ifndef JSON_H
#define JSON_H

#include "common.h"

typedef enum { JSON_WORD, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

typedef struct Json {
    JsonKind kind;
    Text text;                 /* a number, a string's contents, or true, false or null */
    Text key;                  /* within an object */
    struct Json *first, *next; /* the children of an array or object, as a list */
    size_t count;
} Json;

/* NULL if the text is malformed. text[length] must be a NUL. */
Json *json_parse(const char *text, size_t length);
void json_free(Json *value);

/* Both accept NULL, and fail on it. */
const Json *json_get(const Json *object, const char *key);
bool json_integer(const Json *value, int64_t *result);

#endif
