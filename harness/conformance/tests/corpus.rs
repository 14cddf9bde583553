//! Our implementation against the references: a trial for each file and each tensor, at every SIMD level.

fn main() -> std::process::ExitCode {
    ggufcheck_conformance::Suite::ours().cargo_test()
}
