// How ggml turns each of its types into floats. Shared by the adapter and the probe.
#pragma once

#include <cstring>

#include "ggml-quants.h"
#include "ggml.h"

// Whether ggml keeps the type as it is stored.
inline bool is_stored_as_is(ggml_type type) {
    return !ggml_is_quantized(type) && !ggml_get_type_traits(type)->to_float;
}

// ggml has no dequantizer for Q8_1. Its scale and codes are Q8_0's, so ggml's own structs carry them over.
inline void q8_1_as_q8_0(const block_q8_1 *blocks, float *out, int64_t count) {
    for (int64_t index = 0; index < count / QK8_1; ++index) {
        block_q8_0 twin;
        std::memcpy(&twin.d, &blocks[index], sizeof twin.d);
        std::memcpy(twin.qs, blocks[index].qs, sizeof twin.qs);
        dequantize_row_q8_0(&twin, out + index * QK8_1, QK8_0);
    }
}

// Null if there is no way.
inline ggml_to_float_t decoder_of(ggml_type type) {
    switch (type) {
        case GGML_TYPE_Q8_1:
            return [](const void *in, float *out, int64_t count) {
                q8_1_as_q8_0(static_cast<const block_q8_1 *>(in), out, count);
            };
        case GGML_TYPE_Q8_K:  // Missing from the type traits.
            return [](const void *in, float *out, int64_t count) {
                dequantize_row_q8_K(static_cast<const block_q8_K *>(in), out, count);
            };
        default:
            return ggml_get_type_traits(type)->to_float;
    }
}
