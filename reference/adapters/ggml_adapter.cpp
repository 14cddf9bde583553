// ggml's reader and dequantizers behind the adapter protocol.
//
//   adapter FILE OUTDIR   the protocol
//   adapter FILE -        dump.json on one line of stdout, then each supported tensor's values
//   adapter --types       the types that ggml has
//   adapter --quantize FILE OUTDIR   a dump whose values are the blocks that ggml makes of a case's weights
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "ggml_decode.h"
#include "gguf.h"

namespace {

// ggml notices missing data only when it loads all of it. Past this size, the adapter checks the same bound.
constexpr uint64_t LARGEST_LOADED = 256 << 20;
constexpr int64_t VALUES_AT_A_TIME = 1 << 18;

std::string first_error;

std::string hex(uint64_t number, size_t bytes) {
    char digits[17];
    std::snprintf(digits, sizeof digits, "%0*llx", int(2 * bytes), (unsigned long long)number);
    return digits;
}

// Whether the bytes can stand in JSON as they are. That keeps a vocabulary small; rare characters are left to hex.
bool is_plain(const std::string &bytes) {
    int owed = 0;
    for (unsigned char byte : bytes) {
        if (owed && (byte & 0xC0) == 0x80) --owed;
        else if (owed) return false;
        else if (byte >= 0xC2 && byte <= 0xDF) owed = 1;
        else if (byte >= 0xE1 && byte <= 0xEC) owed = 2;
        else if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') return false;
    }
    return !owed;
}

std::string text(const std::string &bytes) {
    if (is_plain(bytes)) return '"' + bytes + '"';
    std::string json = "{\"hex\":\"";
    for (unsigned char byte : bytes) json += hex(byte, 1);
    return json + "\"}";
}

template <typename Item>
std::string list(int64_t count, Item item) {
    std::string json = "[";
    for (int64_t index = 0; index < count; ++index) json += (index ? "," : "") + item(index);
    return json + "]";
}

std::string type_name(gguf_type type) {
    return type == GGUF_TYPE_STRING ? "string" : gguf_type_name(type);
}

template <typename T>
T item(const void *data, size_t index) {
    return static_cast<const T *>(data)[index];
}

std::string number(gguf_type type, const void *data, size_t index) {
    switch (type) {
        case GGUF_TYPE_UINT8: return std::to_string(item<uint8_t>(data, index));
        case GGUF_TYPE_INT8: return std::to_string(item<int8_t>(data, index));
        case GGUF_TYPE_UINT16: return std::to_string(item<uint16_t>(data, index));
        case GGUF_TYPE_INT16: return std::to_string(item<int16_t>(data, index));
        case GGUF_TYPE_UINT32: return std::to_string(item<uint32_t>(data, index));
        case GGUF_TYPE_INT32: return std::to_string(item<int32_t>(data, index));
        case GGUF_TYPE_UINT64: return std::to_string(item<uint64_t>(data, index));
        case GGUF_TYPE_INT64: return std::to_string(item<int64_t>(data, index));
        case GGUF_TYPE_FLOAT32: return "\"0x" + hex(item<uint32_t>(data, index), 4) + '"';
        case GGUF_TYPE_FLOAT64: return "\"0x" + hex(item<uint64_t>(data, index), 8) + '"';
        case GGUF_TYPE_BOOL: return item<int8_t>(data, index) ? "true" : "false";
        default: GGML_ABORT("not a number");
    }
}

std::string key_entry(const gguf_context *file, int64_t key) {
    const gguf_type type = gguf_get_kv_type(file, key);
    const std::string head = "{\"key\":" + text(gguf_get_key(file, key)) + ",\"type\":\"";
    if (type != GGUF_TYPE_ARRAY) {
        const std::string value = type == GGUF_TYPE_STRING ? text(gguf_get_val_str(file, key))
                                                           : number(type, gguf_get_val_data(file, key), 0);
        return head + type_name(type) + "\",\"value\":" + value + "}";
    }
    const gguf_type items = gguf_get_arr_type(file, key);
    const std::string value = list(gguf_get_arr_n(file, key), [&](size_t index) {
        return items == GGUF_TYPE_STRING ? text(gguf_get_arr_str(file, key, index))
                                         : number(items, gguf_get_arr_data(file, key), index);
    });
    return head + "array\",\"item_type\":\"" + type_name(items) + "\",\"value\":" + value + "}";
}

bool has_values(ggml_type type) { return is_stored_as_is(type) || decoder_of(type); }

uint64_t offset_of(const gguf_context *file, int64_t index) {
    return gguf_get_data_offset(file) + gguf_get_tensor_offset(file, index);
}

std::string tensor_entry(const gguf_context *file, int64_t index, const ggml_tensor *tensor) {
    std::ostringstream json;
    json << "{\"name\":" << text(tensor->name) << ",\"type\":\"" << ggml_type_name(tensor->type)
         << "\",\"ne\":" << list(GGML_MAX_DIMS, [&](int dim) { return std::to_string(tensor->ne[dim]); })
         << ",\"nb\":" << list(GGML_MAX_DIMS, [&](int dim) { return std::to_string(tensor->nb[dim]); })
         << ",\"offset\":" << offset_of(file, index) << ",\"n_bytes\":" << gguf_get_tensor_size(file, index);
    if (!has_values(tensor->type)) json << ",\"unsupported\":\"has no dequantizer for it\"";
    if (tensor->type == GGML_TYPE_Q8_1) json << ",\"note\":\"has no dequantizer for it; the scale and codes went through Q8_0's\"";
    return json.str() + "}";
}

void write_values(std::istream &in, const ggml_tensor *tensor, int64_t n_bytes, std::ostream &out) {
    const int64_t block_len = ggml_blck_size(tensor->type), block_bytes = ggml_type_size(tensor->type);
    const int64_t step = std::min(n_bytes, VALUES_AT_A_TIME / block_len * block_bytes);
    std::vector<char> blocks(step);
    std::vector<float> values(step / block_bytes * block_len);
    for (int64_t left = n_bytes; left > 0; left -= step) {
        const int64_t bytes = std::min(left, step), count = bytes / block_bytes * block_len;
        in.read(blocks.data(), bytes);
        if (is_stored_as_is(tensor->type)) {
            out.write(blocks.data(), bytes);
        } else {
            decoder_of(tensor->type)(blocks.data(), values.data(), count);
            out.write(reinterpret_cast<const char *>(values.data()), count * sizeof(float));
        }
    }
}

// Null if ggml refuses the file.
gguf_context *open_file(const char *path, ggml_context **tensors) {
    const uint64_t size = std::filesystem::file_size(path);
    gguf_context *file = gguf_init_from_file(path, {/*no_alloc=*/true, tensors});
    const int64_t last = file ? gguf_get_n_tensors(file) - 1 : -1;
    if (last < 0) return file;
    if (size <= LARGEST_LOADED && gguf_get_tensor_offset(file, last) + gguf_get_tensor_size(file, last) <= LARGEST_LOADED) {
        ggml_context *loaded = nullptr;
        return gguf_init_from_file(path, {/*no_alloc=*/false, &loaded}) ? file : nullptr;
    }
    first_error = "the tensor data is cut short";
    const uint64_t padded = GGML_PAD(gguf_get_tensor_size(file, last), gguf_get_alignment(file));
    return offset_of(file, last) <= size && padded <= size - offset_of(file, last) ? file : nullptr;
}

// Why there are no blocks, if there are none. ggml aborts on some finite weights, so a child process does the work.
std::string quantize(ggml_type type, const ggml_tensor *weights, const ggml_tensor *importance, const std::string &path) {
    constexpr int NOT_FINITE = 3;
    const auto floats = [](const ggml_tensor *tensor) { return tensor ? static_cast<const float *>(tensor->data) : nullptr; };
    if (fork() == 0) {
        std::vector<char> blocks(ggml_row_size(type, ggml_nelements(weights)));
        std::vector<float> values(ggml_nelements(weights));
        ggml_quantize_chunk(type, floats(weights), blocks.data(), 0, weights->ne[1], weights->ne[0], floats(importance));
        if (decoder_of(type)) decoder_of(type)(blocks.data(), values.data(), values.size());
        if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) _exit(NOT_FINITE);
        _exit(!std::ofstream(path, std::ios::binary).write(blocks.data(), blocks.size()).flush());
    }
    int status = 0;
    wait(&status);
    if (WIFSIGNALED(status)) return "aborts on some finite weights, for which any finite block near them will do";
    if (WEXITSTATUS(status) == NOT_FINITE) return "stores NaN for some finite weights, for which any finite block near them will do";
    GGML_ASSERT(WEXITSTATUS(status) == 0);
    return "";
}

void quantize_case(const char *path, const std::string &folder) {
    ggml_context *context = nullptr;
    const gguf_context *file = gguf_init_from_file(path, {/*no_alloc=*/false, &context});
    const auto type = ggml_type(gguf_get_val_u32(file, gguf_find_key(file, "ggufcheck.quantize")));
    ggml_quantize_init(type);
    // Otherwise each abort starts a debugger for its backtrace.
    ggml_set_abort_callback([](const char *) {});
    std::vector<std::string> entries;
    for (int64_t index = 0; index < gguf_get_n_tensors(file); ++index) {
        const std::string name = gguf_get_tensor_name(file, index);
        const ggml_tensor *weights = ggml_get_tensor(context, name.c_str());
        const ggml_tensor *importance = ggml_get_tensor(context, (name + ".importance").c_str());
        index += importance != nullptr;
        const std::string lack = quantize(type, weights, importance, folder + "/" + std::to_string(entries.size()) + ".bin");
        entries.push_back("{\"name\":" + text(name) + ",\"type\":\"" + ggml_type_name(type) + "\",\"ne\":" +
                          list(2, [&](int dim) { return std::to_string(weights->ne[dim]); }) +
                          (lack.empty() ? "" : ",\"unsupported\":" + text(lack)) + "}");
    }
    std::ofstream(folder + "/dump.json")
        << "{\"verdict\":\"ok\",\"tensors\":" << list(entries.size(), [&](size_t index) { return entries[index]; }) << "}";
}

void print_types() {
    std::vector<ggml_type> types;
    for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
        if (ggml_blck_size(ggml_type(id)) > 0) types.push_back(ggml_type(id));
    }
    std::cout << "{\"version\":\"" << ggml_version() << "\",\"types\":" << list(types.size(), [&](size_t index) {
        const ggml_type type = types[index];
        return "{\"id\":" + std::to_string(type) + ",\"name\":\"" + ggml_type_name(type) + "\",\"block_len\":" +
               std::to_string(ggml_blck_size(type)) + ",\"block_bytes\":" + std::to_string(ggml_type_size(type)) + "}";
    }) << "}\n";
}

}  // namespace

int main(int argc, char **argv) {
    if (argc == 4) return quantize_case(argv[2], argv[3]), 0;
    if (argc != 3) return print_types(), 0;
    std::ios::sync_with_stdio(false);
    ggml_log_set([](ggml_log_level level, const char *message, void *) {
        if (level == GGML_LOG_LEVEL_ERROR && first_error.empty()) first_error = message;
    }, nullptr);

    const std::string folder = argv[2];
    std::ofstream opened;
    const auto output = [&](const std::string &name) -> std::ostream & {
        if (folder == "-") return std::cout;
        opened = std::ofstream(folder + "/" + name, std::ios::binary);
        opened.exceptions(std::ios::failbit | std::ios::badbit);
        return opened;
    };

    ggml_context *context = nullptr;
    const gguf_context *file = open_file(argv[1], &context);
    if (!file) {
        // Drops the name of the function in front, and the newline behind.
        const size_t colon = first_error.find(": "), start = colon == std::string::npos ? 0 : colon + 2;
        const std::string reason = first_error.substr(start, first_error.rfind('\n') - start);
        output("dump.json") << "{\"verdict\":\"rejected\",\"reason\":" << text(reason) << "}" << std::endl;
        return 0;
    }
    std::vector<const ggml_tensor *> tensors;
    for (auto *tensor = ggml_get_first_tensor(context); tensor; tensor = ggml_get_next_tensor(context, tensor)) {
        tensors.push_back(tensor);
    }
    output("dump.json") << "{\"verdict\":\"ok\",\"version\":" << gguf_get_version(file)
        << ",\"alignment\":" << gguf_get_alignment(file) << ",\"data_offset\":" << gguf_get_data_offset(file)
        << ",\"metadata\":" << list(gguf_get_n_kv(file), [&](int64_t key) { return key_entry(file, key); })
        << ",\"tensors\":" << list(tensors.size(), [&](size_t index) { return tensor_entry(file, index, tensors[index]); })
        << "}" << std::endl;

    std::ifstream in(argv[1], std::ios::binary);
    in.exceptions(std::ios::failbit | std::ios::badbit);
    for (size_t index = 0; index < tensors.size(); ++index) {
        if (!has_values(tensors[index]->type)) continue;
        std::ostream &out = output(std::to_string(index) + ".bin");
        write_values(in.seekg(offset_of(file, index)), tensors[index], gguf_get_tensor_size(file, index), out);
        out.flush();
    }
}
