// A ggufcheck adapter to copy: cc -o adapter adapter.c -lm && ggufcheck test --adapter ./adapter
//
// Keep `main` and `reject`, and make `read_table` and `dequantize` call your implementation. As they stand they
// are a small one, for F32 and Q8_0, on a little-endian POSIX machine. It reports no metadata.

#define _POSIX_C_SOURCE 200809L
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct { uint64_t size; unsigned char *bytes; } Text;
typedef struct { Text name; const char *type; uint64_t ne[4], n_values, offset, n_bytes; } Tensor;

static FILE *file;
static uint64_t read_table(Tensor **tensors);
static float *dequantize(const Tensor *tensor);

static FILE *create(const char *name) {
    FILE *out = fopen(name, "wb");
    if (!out) perror(name), exit(1);
    return out;
}

// A refusal is a verdict, so the exit status is 0.
static _Noreturn void reject(const char *reason) {
    fprintf(create("dump.json"), "{\"verdict\": \"rejected\", \"reason\": \"%s\"}", reason);
    exit(0);
}

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: adapter FILE OUTDIR\n", stderr), 2;
    if (!(file = fopen(argv[1], "rb")) || chdir(argv[2])) return perror("adapter"), 1;
    Tensor *tensors;
    uint64_t count = read_table(&tensors);

    FILE *json = create("dump.json");
    fputs("{\"verdict\": \"ok\", \"tensors\": [", json);
    for (uint64_t index = 0; index < count; index++) {
        const Tensor *tensor = &tensors[index];
        // In hex, a name needs no escaping.
        fprintf(json, "%s{\"name\": {\"hex\": \"", index ? ", " : "");
        for (uint64_t i = 0; i < tensor->name.size; i++) fprintf(json, "%02x", tensor->name.bytes[i]);
        fprintf(json, "\"}, \"type\": \"%s\", \"ne\": [", tensor->type);
        for (int i = 0; i < 4; i++) fprintf(json, "%" PRIu64 "%s", tensor->ne[i], i < 3 ? ", " : "]}");

        float *values = dequantize(tensor);
        if (!values) continue;
        char name[32];
        snprintf(name, sizeof name, "%" PRIu64 ".bin", index);
        FILE *out = create(name);
        if (fwrite(values, sizeof *values, tensor->n_values, out) != tensor->n_values || fclose(out)) return 1;
        free(values);
    }
    fputs("]}", json);
    return fclose(json) != 0;
}

// The implementation to replace.

static uint64_t file_size;

static uint64_t number(size_t size) {
    uint64_t value = 0;
    if (fread(&value, size, 1, file) != 1) reject("the file ends in the header");
    return value;
}

// A count of things that each take a byte at least.
static uint64_t count(void) {
    uint64_t value = number(8);
    if (value > file_size) reject("a count is larger than the file");
    return value;
}

static Text text(void) {
    Text text = {count(), NULL};
    text.bytes = malloc(text.size + 1);
    if (fread(text.bytes, 1, text.size, file) != text.size) reject("the file ends in the header");
    return text;
}

static int equal(Text one, Text other) {
    return one.size == other.size && !memcmp(one.bytes, other.bytes, one.size);
}

static void skip_value(uint64_t type, int in_array) {
    static const size_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type > 12 || (type == 9 && in_array)) reject("unknown type of value, or an array in an array");
    if (sizes[type]) number(sizes[type]);
    if (type == 8) free(text().bytes);
    if (type == 9) for (uint64_t item_type = number(4), left = count(); left; left--) skip_value(item_type, 1);
}

static uint64_t read_alignment(uint64_t n_keys) {
    uint64_t alignment = 32;
    Text *keys = calloc(n_keys, sizeof *keys);
    for (uint64_t i = 0; i < n_keys; i++) {
        keys[i] = text();
        for (uint64_t j = 0; j < i; j++) if (equal(keys[i], keys[j])) reject("a key is repeated");
        if (!equal(keys[i], (Text){17, (unsigned char *)"general.alignment"})) skip_value(number(4), 0);
        else if (number(4) != 4 || !(alignment = number(4))) reject("bad alignment");
    }
    return alignment;
}

static Tensor read_tensor(void) {
    Tensor tensor = {.name = text(), .n_values = 1};
    uint64_t n_dims = number(4);
    if (n_dims > 4) reject("too many dimensions");
    for (uint64_t i = 0; i < 4; i++) {
        tensor.ne[i] = i < n_dims ? number(8) : 1;
        if ((double)tensor.n_values * tensor.ne[i] > file_size) reject("the file ends in the data");
        tensor.n_values *= tensor.ne[i];
    }
    uint64_t type = number(4);
    if (type == 0) tensor.type = "F32", tensor.n_bytes = tensor.n_values * 4;
    else if (type == 8 && tensor.ne[0] % 32 == 0) tensor.type = "Q8_0", tensor.n_bytes = tensor.n_values / 32 * 34;
    else reject("unknown tensor type, or a row that is not whole blocks");
    tensor.offset = count();
    return tensor;
}

// Gives the tensors in file order, and returns how many there are.
static uint64_t read_table(Tensor **tensors) {
    fseeko(file, 0, SEEK_END), file_size = ftello(file), rewind(file);
    if (number(4) != 0x46554747 || number(4) / 2 != 1) reject("not GGUF version 2 or 3");
    uint64_t n_tensors = count(), alignment = read_alignment(count());
    Tensor *table = *tensors = calloc(n_tensors, sizeof *table);
    for (uint64_t i = 0; i < n_tensors; i++) table[i] = read_tensor();
    for (uint64_t i = 0; i < n_tensors; i++) {
        for (uint64_t j = 0; j < i; j++) if (equal(table[i].name, table[j].name)) reject("a name is repeated");
        table[i].offset += (ftello(file) + alignment - 1) / alignment * alignment;
        if (table[i].offset + table[i].n_bytes > file_size) reject("the file ends in the data");
    }
    return n_tensors;
}

static float half(uint64_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

// Values for the caller to free, or NULL if you lack the type.
static float *dequantize(const Tensor *tensor) {
    float *values = malloc(tensor->n_values * sizeof *values + 1), scale = 0;
    fseeko(file, tensor->offset, SEEK_SET);
    if (!strcmp(tensor->type, "F32")) {
        if (fread(values, 1, tensor->n_bytes, file) != tensor->n_bytes) exit(1);
        return values;
    }
    for (uint64_t i = 0; i < tensor->n_values; i++) {
        if (i % 32 == 0) scale = half(number(2));
        values[i] = (int8_t)number(1) * scale;
    }
    return values;
}
