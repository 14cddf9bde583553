// The types of Iwan Kawrakow's fork of llama.cpp, by the fork's own tables and functions.
#include "ggml.h"
#include "iqk/iqk_mul_mat.h"
#include "serve.h"

// The table of types refers to this through the dot products, which nothing here calls.
bool iqk_mul_mat(long, long, long, int, const void *, long, int, const void *, long, float *, long, int, int) {
    abort();
}

static format format_of(uint32_t id) {
    // This fills the table that f16 are read through; without it, every scale is zero.
    [[maybe_unused]] static const ggml_context *context = ggml_init({0, nullptr, true});
    // The size of an I2_S tensor does not follow from its rows.
    if (id >= GGML_TYPE_COUNT || id == GGML_TYPE_I2_S) return {};
    const ggml_type_traits_t type = ggml_internal_get_type_traits(ggml_type(id));
    if (type.blck_size == 0) return {};
    format found = {type.type_name, size_t(type.blck_size), type.type_size, size_t(type.row_meta_size), nullptr, nullptr};
    // The types from 202 on interleave several rows, so they cannot be converted a row at a time.
    if (id >= GGML_TYPE_Q6_0 && id < GGML_TYPE_Q4_0_R8 && type.to_float) {
        found.dequantize = type.to_float;
        found.quantize = type.from_float_ref;
    }
    return found;
}
