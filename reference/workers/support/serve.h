// The worker protocol, around the C or C++ functions that define some formats. The worker defines `format_of`.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ID_LIMIT 65536

typedef struct {
    const char *name;
    size_t block_len, block_bytes, row_header_bytes;
    // Each converts one row. Either may be missing.
    void (*dequantize)(const void *row, float *values, int64_t columns);
    void (*quantize)(const float *values, void *row, int64_t columns);
} format;

// The format that has this id, or one with no name.
static format format_of(uint32_t id);

static size_t row_bytes(format type, size_t columns) {
    return type.row_header_bytes + columns / type.block_len * type.block_bytes;
}

static void hello(void) {
    const char *words[] = {"dequantize", "quantize", "sizes"};
    printf("@ok");
    for (int word = 0; word < 3; word++) {
        int listed = 0;
        for (uint32_t id = 0; id < ID_LIMIT; id++) {
            const format type = format_of(id);
            if (!type.name || (word == 0 && !type.dequantize) || (word == 1 && !type.quantize)) continue;
            listed++ ? printf(",%s", type.name) : printf(" %s=%s", words[word], type.name);
            if (word == 2) printf(":%u:%zu:%zu:%zu", id, type.block_len, type.block_bytes, type.row_header_bytes);
        }
    }
    puts("");
}

// Gives what went wrong, if anything did.
static const char *convert(bool quantize, const char *name, size_t columns, const char *from, const char *to) {
    format type = format_of(0);
    for (uint32_t id = 1; id < ID_LIMIT && !(type.name && !strcasecmp(type.name, name)); id++) type = format_of(id);
    if (!type.name || (quantize ? !type.quantize : !type.dequantize)) return "the type was not declared";
    if (columns == 0 || columns % type.block_len) return "the rows are not whole blocks";
    const size_t bytes = row_bytes(type, columns), floats = columns * sizeof(float);
    FILE *in = fopen(from, "rb"), *out = fopen(to, "wb");
    void *row = calloc(1, bytes);
    float *values = (float *)calloc(1, floats);
    bool sound = in && out && row && values;
    while (sound && (quantize ? fread(values, floats, 1, in) : fread(row, bytes, 1, in))) {
        quantize ? type.quantize(values, row, columns) : type.dequantize(row, values, columns);
        sound = quantize ? fwrite(row, bytes, 1, out) : fwrite(values, floats, 1, out);
    }
    free(row);
    free(values);
    if (in) fclose(in);
    return out && !fclose(out) && sound ? NULL : "a file cannot be read or written";
}

int main(void) {
    static char line[16384];
    while (fgets(line, sizeof line, stdin)) {
        char *fields[6];
        int count = 0;
        for (char *field = strtok(line, "\t\r\n"); field && count < 6; field = strtok(NULL, "\t\r\n")) {
            fields[count++] = field;
        }
        if (count > 0 && !strcmp(fields[0], "hello")) {
            hello();
        } else if (count < 5) {
            puts("@error the request is too short");
        } else {
            const bool quantize = !strcmp(fields[0], "quantize");
            const char *error = convert(quantize, fields[1], strtoull(fields[2], NULL, 10), fields[3], fields[count - 1]);
            error ? printf("@error %s\n", error) : puts("@ok");
        }
        fflush(stdout);
    }
    return 0;
}

// For the benchmark, which loads the worker as a shared library: one row, as in adapters/ggml_probe.cpp.
#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default")))
bool probe_decode(uint32_t id, const void *row, size_t n_bytes, float *values, size_t count) {
    const format type = format_of(id);
    if (!type.dequantize || count % type.block_len || row_bytes(type, count) != n_bytes) return false;
    type.dequantize(row, values, count);
    return true;
}
