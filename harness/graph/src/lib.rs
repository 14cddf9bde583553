//! ggml's context, strided tensors and compute graph, as a reference for checking.
