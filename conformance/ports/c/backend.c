/* Glue: the protocol's loop, one line in and one line out. */
#include <stdio.h>
#include <stdlib.h>

#include "protocol.h"

static const Operation *find_operation(const Json *request) {
    const Operation *lists[] = {BASIC_OPERATIONS, REGRESSOR_OPERATIONS, CLASSIFIER_OPERATIONS};
    for (size_t k = 0; k < sizeof lists / sizeof *lists; k++)
        for (const Operation *operation = lists[k]; operation->name; operation++)
            if (has_text(request, "op", operation->name)) return operation;
    return NULL;
}

static bool read_line(Text *line) {
    char block[4096];
    line->length = 0;
    while (fgets(block, sizeof block, stdin)) {
        text_put(line, block);
        if (line->length > 0 && line->chars[line->length - 1] == '\n') break;
    }
    return line->length > 0;
}

int main(void) {
    Text line = {0};
    while (read_line(&line)) {
        Json *request = json_parse(line.chars, line.length);
        answer(request, find_operation(request));
        json_free(request);
    }
    free(line.chars);
    return 0;
}
