/* Glue: reading a request's input and writing its output. The model knows nothing of this. */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include "json.h"

typedef struct {
    const char *name;
    bool (*run)(const Json *input); /* false to refuse, whatever it has written */
} Operation;

/* Each list ends with a NULL name. */
extern const Operation BASIC_OPERATIONS[], REGRESSOR_OPERATIONS[], CLASSIFIER_OPERATIONS[];

/* Memory that is freed when the request has been answered. So is all that get_* returns. */
void *until_answered(void *memory);
#define SCRATCH(type, count) ((type *)until_answered(NEW(type, count)))

/* The runner always sends the right keys and types, so a missing key ends the program. */
const Json *get(const Json *object, const char *key);
bool is_null(const Json *object, const char *key);
bool is_text(const Json *value, const char *text); /* a string, or the word true */
bool has_text(const Json *object, const char *key, const char *text);
size_t length(const Json *object, const char *key);
int64_t int_of(const Json *value); /* an int or an int64 */
int64_t get_int(const Json *object, const char *key);
double get_float(const Json *object, const char *key);
int64_t *get_ints(const Json *object, const char *key);
double *get_floats(const Json *object, const char *key);
double *get_matrix(const Json *object, const char *key, int64_t rows, size_t columns); /* or NULL */

/* Inside a list, the key is NULL. */
void put_open(const char *key, char bracket);
void put_close(char bracket);
void put_int(const char *key, int64_t value);
void put_int64(const char *key, uint64_t word);
void put_bool(const char *key, bool value);
void put_null(const char *key);
void put_float(const char *key, double x);
void put_floats(const char *key, const double *values, size_t count);
void put_indices(const char *key, const size_t *values, size_t count);
void put_text(const char *key, const char *text);
void put_diverged(int64_t epoch); /* in place of all that has been written */

void answer(const Json *request, const Operation *operation);

#endif
