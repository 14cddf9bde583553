//! Signals, pipes, colours and limits.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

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
    folder.sparse("m", TensorType::Q8_0, 1 << 24);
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

/// Starts a command of the shell on the file `m`, and waits until it has begun to read that.
fn started(folder: &Folder, script: &str) -> Child {
    let mut command = folder.command("sh");
    let mut child = command.args(["-c", script, BINARY]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // Its workers start only once the inputs are open and watched, and the output is made.
    while fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() < 2 {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        std::thread::yield_now();
    }
    child
}

fn signal(child: &Child, name: &str) {
    Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())])).exits(0);
}

#[test]
fn ctrl_c_leaves_no_partial_file_and_shows_as_a_signal() {
    let folder = Folder::new();
    folder.sparse("m", TensorType::F32, 1 << 32);
    for arguments in ["export m -o w.npy", "diff m m --html page.html"] {
        // A test runner in the background may itself ignore SIGINT.
        let mut child = started(&folder, &format!("exec env --default-signal=INT $0 {arguments}"));
        signal(&child, "INT");
        assert_eq!(child.wait().unwrap().signal(), Some(2));
        assert_eq!(folder.names(), ["m"]);
    }
}

#[test]
fn nohup_protects_a_run() {
    let folder = Folder::new();
    folder.sparse("m", TensorType::F32, 1 << 32);
    let mut child = started(&folder, "exec nohup $0 diff m m --html page.html");
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 1, 1, "SIGHUP is signal 1");
}

#[test]
fn an_input_that_shrinks_or_changes_gives_no_result() {
    let shrink: fn(&File) = |file| file.set_len(0).unwrap();
    let change: fn(&File) = |file| file.write_all_at(&[1], 1000).unwrap();
    let commands = [
        "export m -o w.npy --dtype f16",
        "export m -o w.npy",
        "validate m",
        "diff m m --html page.html",
        "inspect m --tensor w",
    ];
    for (arguments, n_values, spoil) in
        commands.map(|command| (command, 1 << 32, shrink)).into_iter().chain([(commands[0], 1 << 25, change)])
    {
        let folder = Folder::new();
        let child = started(folder.sparse("m", TensorType::F32, n_values), &format!("exec $0 {arguments}"));
        spoil(&File::options().write(true).open(folder.path("m")).unwrap());
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &[][..]), "{arguments}: {stderr}");
        assert!(
            stderr.lines().count() == 1 && stderr.contains("changed while it was being read"),
            "{arguments}: {stderr}"
        );
        assert_eq!(folder.names(), ["m"]);
    }
}

#[test]
fn force_follows_a_link_and_keeps_the_mode() {
    let folder = Folder::new();
    folder.model("m", &floats(&[1.0])).write("old", "old");
    fs::set_permissions(folder.path("old"), Permissions::from_mode(0o600)).unwrap();
    symlink("old", folder.path("w.npy")).unwrap();
    folder.run("export m -o w.npy --force").exits(0);
    assert!(folder.path("w.npy").is_symlink() && folder.read("old").starts_with(b"\x93NUMPY"));
    assert_eq!(folder.path("old").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_report_does_not_replace_the_one_on_stdout() {
    let folder = Folder::new();
    let mut command = folder.model("m", &floats(&[1.0])).command("sh");
    Run::of(command.args(["-c", "$0 validate m --json --junit out > out", BINARY]))
        .exits(2)
        .complains("stdout goes there");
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
