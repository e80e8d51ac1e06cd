/* NURL's two file formats (SPEC P). */
#include <stdlib.h>

#include "json.h"
#include "mlp.h"

static void put_patterns(Text *text, const char *before, const double *values, size_t count) {
    text_put(text, before);
    for (size_t k = 0; k < count; k++) {
        text_put(text, k ? "," : "");
        text_int(text, as_signed(pattern_of(values[k])));
    }
}

char *mlp_save(const Mlp *m) {
    Text text = {0};
    for (size_t l = 0; l <= m->n_layers; l++) {
        text_put(&text, l ? "," : "{\"sizes\":[");
        text_int(&text, (int64_t)m->sizes[l]);
    }
    put_patterns(&text, "],\"w\":[", m->w, m->n_w);
    put_patterns(&text, "],\"b\":[", m->b, m->n_b);
    text_put(&text, "]}");
    return text.chars;
}

char *minmax_save(const MinMax *mm) {
    Text text = {0};
    text_put(&text, "{\"n_cols\":");
    text_int(&text, (int64_t)mm->n_cols);
    put_patterns(&text, ",\"lo\":[", mm->lo, mm->n_cols);
    put_patterns(&text, "],\"hi\":[", mm->hi, mm->n_cols);
    text_put(&text, "]}");
    return text.chars;
}

static bool is_list(const Json *value, uint64_t count) {
    return value && value->kind == JSON_ARRAY && value->count == count;
}

static bool read_patterns(const Json *list, double *values) {
    for (const Json *item = list->first; item; item = item->next) {
        int64_t pattern;
        if (!json_integer(item, &pattern)) return false;
        *values++ = double_of((uint64_t)pattern);
    }
    return true;
}

static Mlp *read_mlp(const Json *file) {
    const Json *list = json_get(file, "sizes"), *w = json_get(file, "w"), *b = json_get(file, "b");
    int64_t sizes[MLP_MAX_LAYERS + 1];
    size_t count = 0, n_w, n_b;
    if (!list || list->kind != JSON_ARRAY || list->count > MLP_MAX_LAYERS + 1) return NULL;
    for (const Json *item = list->first; item; item = item->next)
        if (!json_integer(item, &sizes[count++])) return NULL;
    /* The lists must bear the sizes out before anything is allocated for them. */
    if (!mlp_count(sizes, count, &n_w, &n_b) || !is_list(w, n_w) || !is_list(b, n_b)) return NULL;
    Mlp *m = mlp_zeros(sizes, count);
    if (read_patterns(w, m->w) && read_patterns(b, m->b)) return m;
    mlp_free(m);
    return NULL;
}

static MinMax *read_minmax(const Json *file) {
    const Json *lo = json_get(file, "lo"), *hi = json_get(file, "hi");
    int64_t d;
    if (!json_integer(json_get(file, "n_cols"), &d) || d < 1) return NULL;
    if (!is_list(lo, (uint64_t)d) || !is_list(hi, (uint64_t)d)) return NULL;
    MinMax *mm = minmax_zeros((size_t)d);
    if (read_patterns(lo, mm->lo) && read_patterns(hi, mm->hi)) return mm;
    minmax_free(mm);
    return NULL;
}

Mlp *mlp_load(const char *text, size_t length) {
    Json *file = json_parse(text, length);
    Mlp *m = read_mlp(file);
    json_free(file);
    return m;
}

MinMax *minmax_load(const char *text, size_t length) {
    Json *file = json_parse(text, length);
    MinMax *mm = read_minmax(file);
    json_free(file);
    return mm;
}
