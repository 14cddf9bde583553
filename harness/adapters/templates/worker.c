// A ggufcheck worker to copy: cc -o worker worker.c -lm && ggufcheck test --worker ./worker
//
// Declare your types in HELLO, and make `dequantize` call your implementation. As it stands it decodes Q8_0.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HELLO "dequantize=Q8_0"

static float half(unsigned bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

// Turns the next row into `values`, and says whether there was one.
static int dequantize(const char *type, FILE *in, float *values, size_t columns) {
    uint8_t block[34];
    for (size_t at = 0; at < columns; at++) {
        if (at % 32 == 0 && (strcmp(type, "Q8_0") || !fread(block, sizeof block, 1, in))) return 0;
        values[at] = (int8_t)block[2 + at % 32] * half(block[0] | block[1] << 8);
    }
    return 1;
}

static const char *answer(char *line) {
    const char *task = strtok(line, "\t\n"), *fields[4];
    if (!strcmp(task, "hello")) return "@ok " HELLO;
    for (int index = 0; index < 4; index++) fields[index] = strtok(NULL, "\t\n");
    size_t columns = strtoull(fields[1], NULL, 10);
    FILE *in = fopen(fields[2], "rb"), *out = fopen(fields[3], "wb");
    float *values = malloc(columns * sizeof *values);
    if (!in || !out || !values) perror("worker"), exit(1);
    while (dequantize(fields[0], in, values, columns)) fwrite(values, sizeof *values, columns, out);
    free(values), fclose(in);
    return fclose(out) ? "@error cannot write" : "@ok";
}

int main(void) {
    static char line[16384];
    while (fgets(line, sizeof line, stdin)) puts(answer(line)), fflush(stdout);
}
