// ggml's CPU back end on a graph case, behind the adapter protocol: ggml-graph FILE OUTDIR
//
// The dump's tensors are the graph's nodes and then its leaves. If ggml aborts, the verdict is a rejection.
// corpus/src/graphs/mod.rs defines the steps.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "ggml-cpu.h"
#include "ggml-impl.h"
#include "ggml_decode.h"
#include "gguf.h"

namespace {

constexpr size_t MEMORY = 16 << 20;

std::string folder;

void write_file(const std::string &name, const std::string &bytes) {
    std::ofstream file(folder + "/" + name, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << bytes << std::flush;
}

[[noreturn]] void reject(const std::string &reason) {
    std::ostringstream json;
    json << R"({"verdict":"rejected","reason":)" << std::quoted(reason.substr(0, reason.find('\n'))) << "}";
    write_file("dump.json", json.str());
    _exit(0);
}

// A fault of the case or of this program must be a crash, never a rejection.
[[noreturn]] void fail(const std::string &fault) {
    std::fprintf(stderr, "%s\n", fault.c_str());
    _exit(1);
}

// Runs ggml, which has three ways to give up. Its messages lose their file and line, which vary with the build,
// and what assert() prints is dropped for the same reason: the output of an adapter that rejects is recorded too.
template <typename Call>
void guarded(Call call) {
    static const int log = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDERR_FILENO);
    ggml_set_abort_callback([](const char *message) { reject(std::strstr(message, ": ") + 2); });
    std::signal(SIGABRT, [](int) { reject("assert() failed"); });
    std::signal(SIGSEGV, [](int) { reject("segmentation fault"); });
    call();
    dup2(log, STDERR_FILENO);
    ggml_set_abort_callback(nullptr);
    std::signal(SIGABRT, SIG_DFL);
    std::signal(SIGSEGV, SIG_DFL);
}

using Numbers = std::vector<int64_t>;

// Null if there is no such operation.
ggml_tensor *apply(ggml_context *context, const std::string &op, ggml_tensor *a, ggml_tensor *b, const Numbers &n) {
    const std::string form = op + (b ? " b" : n.empty() ? "" : " " + std::to_string(n.size()));
    if (form == "dup") return ggml_dup(context, a);
    if (form == "cont") return ggml_cont(context, a);
    if (form == "transpose") return ggml_transpose(context, a);
    if (form == "add b") return ggml_add(context, a, b);
    if (form == "sub b") return ggml_sub(context, a, b);
    if (form == "mul b") return ggml_mul(context, a, b);
    if (form == "get_rows b") return ggml_get_rows(context, a, b);
    if (form == "permute 4") return ggml_permute(context, a, n[0], n[1], n[2], n[3]);
    if (form == "reshape 1") return ggml_reshape_1d(context, a, n[0]);
    if (form == "reshape 2") return ggml_reshape_2d(context, a, n[0], n[1]);
    if (form == "reshape 3") return ggml_reshape_3d(context, a, n[0], n[1], n[2]);
    if (form == "reshape 4") return ggml_reshape_4d(context, a, n[0], n[1], n[2], n[3]);
    if (form == "view 2") return ggml_view_1d(context, a, n[0], n[1]);
    if (form == "view 4") return ggml_view_2d(context, a, n[0], n[1], n[2], n[3]);
    if (form == "view 6") return ggml_view_3d(context, a, n[0], n[1], n[2], n[3], n[4], n[5]);
    if (form == "view 8") return ggml_view_4d(context, a, n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]);
    return nullptr;
}

void run_step(const std::string &step, ggml_context *inputs, ggml_context *results, ggml_cgraph *graph) {
    std::istringstream line(step);
    const std::vector<std::string> words{std::istream_iterator<std::string>(line), {}};
    const auto tensor = [&](size_t word) {
        for (ggml_context *context : {results, inputs}) {
            if (ggml_tensor *found = ggml_get_tensor(context, words.at(word).c_str())) return found;
        }
        fail(step + ": there is no tensor " + words[word]);
    };
    if (words.at(1) != "=") {
        ggml_tensor *operand = tensor(1);
        if (words[0] == "param") return guarded([&] { ggml_set_param(operand); });
        if (words[0] == "expand") return guarded([&] { ggml_build_forward_expand(graph, operand); });
        fail(step + ": there is no such step");
    }
    ggml_tensor *a = tensor(3), *b = nullptr, *result = nullptr;
    Numbers numbers;
    for (size_t word = 4; word < words.size(); ++word) {
        if (std::isdigit(words[word][0])) {
            numbers.push_back(std::stoll(words[word]));
        } else {
            b = tensor(word);
        }
    }
    guarded([&] { result = apply(results, words[2], a, b, numbers); });
    if (!result) fail(step + ": there is no such operation");
    ggml_set_name(result, words[0].c_str());
}

// What the context holds beyond its own records of the tensors, whose size depends on the platform.
size_t data_bytes(const ggml_context *context) {
    size_t bytes = ggml_used_mem(context);
    for (auto *tensor = ggml_get_first_tensor(context); tensor; tensor = ggml_get_next_tensor(context, tensor)) {
        bytes -= ggml_tensor_overhead();
    }
    return bytes;
}

// The values in order, without the gaps.
std::string values(const ggml_tensor *tensor) {
    const auto &ne = tensor->ne;
    const auto &nb = tensor->nb;
    const char *data = static_cast<const char *>(tensor->data);
    std::string blocks;
    for (int64_t row = 0; row < ggml_nrows(tensor); ++row) {
        const size_t start = row % ne[1] * nb[1] + row / ne[1] % ne[2] * nb[2] + row / ne[1] / ne[2] * nb[3];
        for (int64_t block = 0; block < ne[0] / ggml_blck_size(tensor->type); ++block) {
            blocks.append(data + start + block * nb[0], ggml_type_size(tensor->type));
        }
    }
    if (is_stored_as_is(tensor->type)) return blocks;
    std::vector<float> floats(ggml_nelements(tensor));
    decoder_of(tensor->type)(blocks.data(), floats.data(), floats.size());
    return {reinterpret_cast<const char *>(floats.data()), floats.size() * sizeof(float)};
}

template <typename Number>
std::string four(const Number (&numbers)[GGML_MAX_DIMS]) {
    std::string json;
    for (Number number : numbers) json += (json.empty() ? "[" : ",") + std::to_string(number);
    return json + "]";
}

void write_dump(const ggml_cgraph *graph, size_t used) {
    std::ostringstream json, table;
    json << R"({"verdict":"ok","metadata":[)";
    int index = 0;
    const auto add = [&](const char *key, ggml_tensor *const *tensors, int count) {
        json << R"({"key":")" << key << R"(","type":"array","item_type":"string","value":[)";
        for (int position = 0; position < count; ++position, ++index) {
            const ggml_tensor *tensor = tensors[position];
            std::string call = std::string(tensor->name) + " = " + ggml_op_name(tensor->op);
            for (const ggml_tensor *source : tensor->src) call += source ? std::string(" ") + source->name : "";
            json << (position ? "," : "") << std::quoted(call);
            table << (index ? "," : "") << R"({"name":)" << std::quoted(tensor->name) << R"(,"type":")"
                  << ggml_type_name(tensor->type) << R"(","ne":)" << four(tensor->ne) << R"(,"nb":)" << four(tensor->nb)
                  << R"(,"n_bytes":)" << ggml_nbytes(tensor) << "}";
            write_file(std::to_string(index) + ".bin", values(tensor));
        }
        json << "]},";
    };
    add("nodes", graph->nodes, graph->n_nodes);
    add("leaves", graph->leafs, graph->n_leafs);
    json << R"({"key":"used","type":"u64","value":)" << used << R"(}],"tensors":[)" << table.str() << "]}";
    write_file("dump.json", json.str());
}

}  // namespace

int main(int argc, char **argv) {
    if (argc != 3) fail("usage: ggml-graph FILE OUTDIR");
    folder = argv[2];
    ggml_context *inputs = nullptr;
    const gguf_context *file = gguf_init_from_file(argv[1], {/*no_alloc=*/false, &inputs});
    if (!file) reject("the file cannot be read");
    const int64_t steps = gguf_find_key(file, "ggufcheck.graph");
    if (steps < 0) fail("the file has no steps");

    ggml_context *results = ggml_init({MEMORY, nullptr, false}), *work = ggml_init({MEMORY, nullptr, false});
    ggml_cgraph *graph = ggml_new_graph(work);
    for (size_t step = 0; step < gguf_get_arr_n(file, steps); ++step) {
        run_step(gguf_get_arr_str(file, steps, step), inputs, results, graph);
    }
    ggml_status status = GGML_STATUS_FAILED;
    guarded([&] { status = ggml_graph_compute_with_ctx(work, graph, /*n_threads=*/1); });
    if (status != GGML_STATUS_SUCCESS) fail(ggml_status_to_string(status));
    write_dump(graph, data_bytes(results));
}
