//! The `ggufcheck` program.

fn main() -> std::process::ExitCode {
    ggufcheck::run(std::env::args_os()).into()
}
