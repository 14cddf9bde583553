//! The gguf_exact Python module.
