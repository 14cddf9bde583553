// A worker that dequantizes and multiplies on a back end of your own ggml: ggml-backend DEVICE [BUFFER]
//
// DEVICE is such as CPU or CUDA0. BUFFER is another kind of buffer for the weights, such as CPU_REPACK.
// docs/products.md says how to build it. With -DEXACT_PRODUCT it needs no back end, and sums the products of ggml's
// dequantized weights in f64, which gives the recorded answers.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include <strings.h>

#include "ggml.h"

namespace {

using Bytes = std::vector<char>;

struct Request {
    bool multiplies;
    ggml_type type;
    int64_t columns, rows, batch;
    Bytes weights, inputs;
};

bool holds_floats(ggml_type type) {
    return ggml_blck_size(type) > 0 && (type == GGML_TYPE_F32 || ggml_get_type_traits(type)->to_float);
}

}  // namespace

#ifdef EXACT_PRODUCT

static bool start(int, char **) {
    ggml_free(ggml_init({0, nullptr, true}));
    return true;
}

static bool offers(bool multiplies, ggml_type) { return multiplies; }

static const char *compute(const Request &request, std::vector<float> &out) {
    const auto *inputs = reinterpret_cast<const float *>(request.inputs.data());
    const size_t row_bytes = ggml_row_size(request.type, request.columns);
    std::vector<float> weights(request.columns);
    for (int64_t row = 0; row < request.rows; ++row) {
        const char *blocks = request.weights.data() + row * row_bytes;
        if (request.type == GGML_TYPE_F32) {
            std::memcpy(weights.data(), blocks, row_bytes);
        } else {
            ggml_get_type_traits(request.type)->to_float(blocks, weights.data(), request.columns);
        }
        for (int64_t input = 0; input < request.batch; ++input) {
            double sum = 0;
            for (int64_t at = 0; at < request.columns; ++at) sum += double(weights[at]) * inputs[input * request.columns + at];
            if (float(sum) != sum) return "a sum does not fit an f32";
            out[input * request.rows + row] = float(sum);
        }
    }
    return nullptr;
}

#else

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpp.h"

static ggml_backend_t backend;
static ggml_backend_buffer_type_t special;

static bool start(int argc, char **argv) {
    ggml_backend_load_all();
    ggml_backend_dev_t device = argc > 1 ? ggml_backend_dev_by_name(argv[1]) : nullptr;
    if (!device || !(backend = ggml_backend_dev_init(device, nullptr))) {
        std::cerr << "usage: " << argv[0] << " DEVICE [BUFFER]\ndevices:";
        for (size_t at = 0; at < ggml_backend_dev_count(); ++at) std::cerr << ' ' << ggml_backend_dev_name(ggml_backend_dev_get(at));
        std::cerr << '\n';
        return false;
    }
    const auto find = [&](const char *name) { return ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name); };
    // There is a worker for each core.
    if (auto set = reinterpret_cast<ggml_backend_set_n_threads_t>(find("ggml_backend_set_n_threads"))) set(backend, 1);
    if (argc < 3) return true;
    const auto extra = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(find("ggml_backend_dev_get_extra_bufts"));
    for (auto *kind = extra ? extra(device) : nullptr; kind && *kind; ++kind) {
        if (!strcasecmp(ggml_backend_buft_name(*kind), argv[2])) special = *kind;
    }
    if (!special) std::cerr << argv[1] << " has no buffer named " << argv[2] << '\n';
    return special;
}

// One operation, with its weights in a buffer of the given kind.
struct Operation {
    ggml_context_ptr model{ggml_init({ggml_tensor_overhead(), nullptr, true})};
    ggml_context_ptr work{ggml_init({4 * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true})};
    ggml_tensor *weights, *inputs, *result;
    ggml_backend_buffer_ptr buffer;

    Operation(const Request &request, ggml_backend_buffer_type_t kind) {
        weights = ggml_new_tensor_2d(model.get(), request.type, request.columns, request.rows);
        buffer.reset(ggml_backend_alloc_ctx_tensors_from_buft(model.get(), kind));
        if (buffer) ggml_backend_buffer_set_usage(buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        inputs = request.multiplies ? ggml_new_tensor_2d(work.get(), GGML_TYPE_F32, request.columns, request.batch)
                                    : ggml_new_tensor_1d(work.get(), GGML_TYPE_I32, request.rows);
        result = (request.multiplies ? ggml_mul_mat : ggml_get_rows)(work.get(), weights, inputs);
    }

    bool is_supported() const { return buffer && ggml_backend_supports_op(backend, result); }
};

static bool offers(bool multiplies, ggml_type type) {
    const Request usual{multiplies, type, 256, 32, 1, {}, {}};
    return Operation(usual, special ? special : ggml_backend_get_default_buffer_type(backend)).is_supported() && (multiplies || !special);
}

static const char *compute(const Request &request, std::vector<float> &out) {
    // As in llama.cpp, a shape that the special buffer does not take goes into the usual one.
    const bool is_special = special && Operation(request, special).is_supported();
    const Operation operation(request, is_special ? special : ggml_backend_get_default_buffer_type(backend));
    if (!operation.is_supported()) return "the back end does not take this shape";
    const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(operation.work.get(), backend));
    if (!buffer) return "out of memory";
    std::vector<int32_t> rows(request.rows);
    std::iota(rows.begin(), rows.end(), 0);
    const void *inputs = request.multiplies ? static_cast<const void *>(request.inputs.data()) : rows.data();
    ggml_backend_tensor_set(operation.weights, request.weights.data(), 0, ggml_nbytes(operation.weights));
    ggml_backend_tensor_set(operation.inputs, inputs, 0, ggml_nbytes(operation.inputs));
    ggml_cgraph *graph = ggml_new_graph(operation.work.get());
    ggml_build_forward_expand(graph, operation.result);
    if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) return "the graph was not computed";
    ggml_backend_tensor_get(operation.result, out.data(), 0, ggml_nbytes(operation.result));
    return nullptr;
}

#endif

static std::string hello() {
    std::string answer = "@ok";
    for (const bool multiplies : {false, true}) {
        const char *separator = multiplies ? " matmul=" : " dequantize=";
        for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
            if (!holds_floats(ggml_type(id)) || !offers(multiplies, ggml_type(id))) continue;
            answer += separator + std::to_string(id);
            separator = ",";
        }
    }
    return answer;
}

static Bytes read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

// The fields are: the task, TYPE, COLUMNS, WEIGHTS, for a product INPUTS, and OUT.
static std::string answer(const std::vector<std::string> &fields) {
    if (!fields.empty() && fields[0] == "hello") return hello();
    if (fields.size() < 5) return "@error the request is too short";
    Request request{fields[0] == "matmul", ggml_type(std::stoi(fields[1])), std::stoll(fields[2]), 0, 0, read_file(fields[3]), {}};
    if (request.multiplies) request.inputs = read_file(fields[4]);
    request.rows = request.weights.size() / ggml_row_size(request.type, request.columns);
    request.batch = request.inputs.size() / sizeof(float) / request.columns;
    std::vector<float> out(request.rows * (request.multiplies ? request.batch : request.columns));
    if (out.empty()) return "@error a file cannot be read";
    if (const char *error = compute(request, out)) return std::string("@error ") + error;
    std::ofstream file(fields.back(), std::ios::binary);
    file.write(reinterpret_cast<const char *>(out.data()), out.size() * sizeof(float));
    return file.flush() ? "@ok" : "@error the answer cannot be written";
}

int main(int argc, char **argv) {
    if (!start(argc, argv)) return 2;
    for (std::string line; std::getline(std::cin, line);) {
        std::vector<std::string> fields;
        std::istringstream request(line);
        for (std::string field; std::getline(request, field, '\t');) fields.push_back(field);
        std::cout << answer(fields) << std::endl;
    }
}
