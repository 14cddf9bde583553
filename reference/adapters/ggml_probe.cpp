// ggml as a shared library, for the sweeps, the benchmark and the corpus's real weights.
#include <csetjmp>
#include <vector>

#include "ggml_decode.h"
#include "gguf.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Whether ggml has the type, and `count` values of it take `n_bytes`.
static bool fits(uint32_t id, size_t count, size_t n_bytes) {
    const bool known = id < GGML_TYPE_COUNT && ggml_blck_size(ggml_type(id)) > 0;
    return known && count % ggml_blck_size(ggml_type(id)) == 0 && ggml_row_size(ggml_type(id), count) == n_bytes;
}

EXPORT bool probe_decode(uint32_t id, const void *blocks, size_t n_bytes, float *out, size_t count) {
    if (!fits(id, count, n_bytes)) return false;
    if (id == GGML_TYPE_F32) {
        std::memcpy(out, blocks, count * sizeof(float));
        return true;
    }
    const ggml_to_float_t decode = decoder_of(ggml_type(id));
    if (decode) decode(blocks, out, count);
    return decode;
}

// Quantizes one row, with every weight equally important.
EXPORT bool probe_quantize(uint32_t id, const float *row, size_t count, void *blocks, size_t n_bytes) {
    if (!fits(id, count, n_bytes)) return false;
    const auto type = ggml_type(id);
    const ggml_type_traits *traits = ggml_get_type_traits(type);
    ggml_quantize_init(type);
    if (traits->from_float_ref) {
        traits->from_float_ref(row, blocks, count);
    } else if (type == GGML_TYPE_Q8_K) {
        quantize_row_q8_K_ref(row, static_cast<block_q8_K *>(blocks), count);
    } else if (ggml_quantize_requires_imatrix(type) || type == GGML_TYPE_IQ1_M || type == GGML_TYPE_F32) {
        // It aborts on a type that has no quantizer.
        const std::vector<float> importance(count, 1.0f);
        ggml_quantize_chunk(type, row, blocks, 0, 1, count, importance.data());
    } else {
        return false;
    }
    return true;
}

// ggml's quantizers abort on some finite input. They are plain C and hold nothing, so it is safe to jump out of them.
static thread_local std::jmp_buf *way_out;

static void jump_out(const char *) {
    if (way_out) std::longjmp(*way_out, 1);
}

// Takes the place of what a failed `assert` calls.
#ifdef __APPLE__
void assertion_failed() __asm__("___assert_rtn");
#else
void assertion_failed() __asm__("__assert_fail");
#endif
void assertion_failed() { GGML_ABORT("an assertion failed"); }

// Quantizes rows as llama-quantize does, unless ggml aborts. `importance` may be null.
EXPORT bool probe_quantize_chunk(uint32_t id, const float *values, size_t count, size_t columns,
                                 const float *importance, void *blocks, size_t n_bytes) {
    if (!fits(id, count, n_bytes)) return false;
    [[maybe_unused]] static const auto installed = ggml_set_abort_callback(jump_out);
    std::jmp_buf here;
    way_out = &here;
    if (setjmp(here)) {
        way_out = nullptr;
        return false;
    }
    ggml_quantize_chunk(ggml_type(id), values, blocks, 0, count / columns, columns, importance);
    way_out = nullptr;
    return true;
}

// Reads a header, and gives its count of keys or -1.
EXPORT int64_t probe_open(const char *path) {
    gguf_context *file = gguf_init_from_file(path, {/*no_alloc=*/true, nullptr});
    const int64_t keys = file ? gguf_get_n_kv(file) : -1;
    gguf_free(file);
    return keys;
}
