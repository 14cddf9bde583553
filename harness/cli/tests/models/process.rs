//! Signals, pipes, colours and limits.

use std::io;
use std::process::{Command, Stdio};

use gguf_exact::TensorType;

use crate::support::*;

/// Runs `ggufcheck` under a `ulimit`. Two threads, because their stacks count as data.
fn limited(folder: &Folder, limit: &str, arguments: &str) -> Run {
    let script = format!("ulimit {limit} && exec \"$0\" {arguments}");
    Run::of(folder.command("sh").args(["-c", &script, BINARY]).env("RAYON_NUM_THREADS", "2"))
}

#[test]
fn a_tensor_need_not_fit_in_the_heap() {
    let folder = Folder::new();
    // 64 MiB as f32, against a limit of 32 MiB on all private memory that can be written.
    folder.sparse("m", TensorType::Q4_0, 1 << 24);
    for arguments in ["inspect m --tensor w", "validate m", "diff m m", "export m -o w.npy"] {
        limited(&folder, "-d 32768", arguments).exits(0);
    }
}

#[test]
fn a_full_disk_leaves_no_partial_file_and_keeps_the_old_one() {
    let folder = Folder::new();
    folder.sparse("m", TensorType::F32, 1 << 20).write("w.npy", "old");
    limited(&folder, "-f 100", "export m -o w.npy --force").exits(2).complains("cannot write w.npy");
    assert_eq!(folder.names(), ["m", "w.npy"]);
    assert_eq!(folder.read("w.npy"), b"old");
}

#[test]
fn ctrl_c_leaves_no_partial_file() {
    let folder = Folder::new();
    folder.sparse("m", TensorType::F32, 1 << 30);
    for arguments in ["export m -o w.npy", "diff m m --html page.html"] {
        let mut child = folder.command(BINARY).args(arguments.split(' ')).stderr(Stdio::null()).spawn().unwrap();
        while folder.names() == ["m"] {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it wrote anything");
            std::thread::yield_now();
        }
        Run::of(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())])).exits(0);
        assert_eq!(child.wait().unwrap().code(), Some(2));
        assert_eq!(folder.names(), ["m"]);
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let folder = Folder::new();
    folder.model("a", &floats(&[1.0])).model("b", &floats(&[2.0]));
    for (arguments, status) in [("inspect a", 0), ("validate a --json", 0), ("diff a b", 1), ("export a -o w.npy", 0)] {
        let (_, closed) = io::pipe().unwrap();
        let run = Run::of(folder.command(BINARY).args(arguments.split(' ')).stdout(closed)).exits(status);
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn no_color_wins_over_forced_colours() {
    let folder = Folder::new();
    let mut command = folder.case("m", "accept/plain").command(BINARY);
    assert!(Run::of(command.args(["inspect", "m"]).env("CLICOLOR_FORCE", "1")).stdout.contains('\x1b'));
    assert!(!Run::of(command.env("NO_COLOR", "1")).exits(0).stdout.contains('\x1b'));
}
