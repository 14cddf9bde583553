//! What an adapter can do wrong, and what that costs.

use std::process::Command;

use crate::{Project, RIGHT};

const REJECT: &str = r#"echo '{"verdict": "rejected", "reason": "no"}' > "$2/dump.json""#;

#[test]
fn our_own_dump_passes() {
    Project::with_adapter(RIGHT).test("values/q4_k").gives(0, &["Q4_K", "\nok: "]);
}

#[test]
fn each_misdeed_costs_only_its_own_file() {
    let script = format!(
        r#"{RIGHT}
        case "$1" in
            *value-u8*) echo "went wrong" >&2; exit 3 ;;
            *value-i8*) kill -KILL $$ ;;
            *value-u16*) echo '{{"verdict": "ok", "tens' > "$2/dump.json" ;;
            *value-i16*) echo '{{"verdict": "ok", "tensors": [{{"name": "a", "type": "F32", "ne": [5, "x"]}}]}}' > "$2/dump.json" ;;
            *value-u32*) echo x >> "$2/0.bin" ;;
            *value-i32*) rm "$2/0.bin"; mkfifo "$2/0.bin" ;;
            *value-u64*) dd of="$2/0.bin" bs=1048576 seek=100000 count=0 ;;
            *value-i64*) echo first; yes | head -c 5000000; echo last; exit 1 ;;
            *value-f32*) rm "$2/dump.json" ;;
            *value-f64*) rm "$2/0.bin" ;;
            *value-bool*) echo "my log"; {REJECT} ;;
        esac"#
    );
    let run = Project::with_adapter(&script).test("accept/value- --json");
    run.gives(1, &[]);
    for (trial, status, detail) in [
        ("u8", "crash", "exit status: 3"),
        ("i8", "crash", "SIGKILL"),
        ("u16", "crash", "dump.json is not valid"),
        ("i16", "crash", "tensors[0].ne"),
        ("u32/after", "fail", r#"{"actual":62,"expected":60}"#),
        ("i32/after", "crash", "0.bin: not a regular file"),
        ("u64/after", "fail", "wrong-size"),
        ("i64", "crash", "exit status: 1"),
        ("f32", "crash", "it wrote no dump.json"),
        ("f64/after", "fail", "incomplete"),
        ("bool", "fail", "my log"),
        ("string/after", "pass", ""),
    ] {
        let found = run.trial(&format!("accept/value-{trial}"));
        assert!(found["status"] == status && found["detail"].to_string().contains(detail), "{found}");
    }
    assert_eq!(run.trial("accept/value-u8")["output"], "went wrong");
    let flood = run.trial("accept/value-i64")["output"].as_str().unwrap().to_owned();
    assert!(flood.starts_with("first") && flood.ends_with("last") && flood.len() < 3000, "{flood}");
}

#[test]
fn a_hang_is_ended_with_its_children() {
    let project = Project::with_adapter("sleep 60 & echo $! > child; echo stuck; wait");
    let run = project.test("accept/plain --timeout 0.5 --json");
    assert_eq!(run.gives(1, &["stuck", "--timeout 0.5"]).trial("accept/plain")["status"], "timeout");
    assert!(!is_running(&project.read("child")));
}

#[test]
fn an_adapter_that_always_hangs_is_given_up_on() {
    let run = Project::with_adapter("sleep 60").test("accept/ --timeout 0.01");
    run.gives(1, &["It times out", "skipped: the last requests of this kind all timed out"]);
}

#[test]
fn a_child_that_is_left_behind_is_ended() {
    let project = Project::with_adapter(&format!("sleep 60 & echo $! > child; {RIGHT}"));
    project.test("accept/plain").gives(0, &[]);
    assert!(!is_running(&project.read("child")));
}

fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().starts_with(b"S")
}

#[test]
fn an_adapter_that_cannot_start_gets_one_message() {
    let project = Project::new();
    project.write("local", "");
    for (command, cause) in [
        ("./missing --flag", "cannot start \"./missing\""),
        ("local", "did you mean ./local?"),
        ("A=1 local", "no shell runs the command"),
        ("sh 'open", "unclosed quote"),
        ("", "is empty"),
    ] {
        let run = project.run(&["test", "accept/", "--adapter", command]);
        run.gives(2, &[cause]);
        assert_eq!((&*run.stdout, run.stderr.lines().count()), ("", 1));
    }
}

#[test]
fn a_script_that_always_fails_gets_one_finding() {
    let run = Project::with_adapter("echo 'no module named x' >&2; exit 1").test("values/q4");
    run.gives(1, &["| no module named x", "FAILED: 3 crashed"]);
    assert!(run.stdout.lines().count() < 20, "{}", run.stdout);
}

#[test]
fn doing_nothing_does_not_pass() {
    for filter in ["accept/plain", "reject/magic", "disputed/bool", "values/q4_0"] {
        Project::with_adapter("").test(filter).gives(1, &["it wrote no dump.json"]);
    }
}

#[test]
fn rejecting_everything_does_not_pass_and_cannot_be_blessed() {
    let project = Project::with_adapter(REJECT);
    project.test("version").gives(1, &["Sound files are rejected"]);
    for filter in ["values/q4_0", "disputed/bool"] {
        project.test(filter).gives(1, &["nothing was compared"]);
    }
    project.test("version --known known.txt --bless").gives(2, &["Sound files are rejected", "is left as it is"]);
    assert!(!project.0.path().join("known.txt").exists());
}

#[test]
fn reporting_no_tensors_does_not_pass() {
    let project = Project::with_adapter(r#"echo '{"verdict": "ok", "tensors": []}' > "$2/dump.json""#);
    for filter in ["accept/plain", "values/q4_0/baseline", "disputed/bool-2"] {
        project.test(filter).gives(1, &["the count of tensors is 0"]);
    }
    project.test("reject/ends-in-data").gives(1, &["must be rejected"]);
}

#[test]
fn a_parser_without_a_dequantizer_passes_for_what_it_does() {
    let least = r#"{"verdict": "ok", "tensors": [{"name": "after", "type": "f32", "ne": [5, 3, 1]}]}"#;
    let project = Project::with_adapter(&format!(r#"echo '{least}' > "$2/dump.json""#));
    project.test("accept/plain").gives(1, &["FAILED, because it gave no values"]);
    project
        .test("accept/plain --header-only")
        .gives(0, &["1 passed, 1 unsupported; it gave no values", "header's n_bytes"]);
    project.test("accept/plain --known known.txt --bless").gives(0, &["+ accept/plain/* unsupported"]);
    project.test("accept/plain --known known.txt").gives(0, &["it gave no values"]);
    project.test("accept/shape-not-square --header-only").gives(1, &[]);
}

#[test]
fn a_type_that_is_refused_is_unsupported() {
    let project = Project::with_adapter(&format!(r#"case "$1" in *q4_1.gguf) {REJECT} ;; *) {RIGHT} ;; esac"#));
    project.test("values/q4_").gives(0, &["Unsupported: Q4_1 (no)", "not covered: dequantize Q4_1"]);
    project.test("values/q4_ --require q4_0,Q4_1").gives(1, &["Q4_1: required, but unsupported: no"]);
    project.test("values/q4_ --require 3 --known known.txt --bless").gives(1, &["required"]);
}

#[test]
fn a_disputed_file_may_be_refused_but_not_misread() {
    let project = Project::with_adapter(&format!(r#"case "$1" in *gap.gguf) {REJECT} ;; *) {RIGHT} ;; esac"#));
    project.test("disputed/data-").gives(0, &["declined"]);
    let project = Project::with_adapter(&format!(r#"{RIGHT}; cp "$2/0.bin" "$2/1.bin""#));
    project.test("disputed/data-with-gap").gives(1, &["disputed/data-with-gap/second", "values differ"]);
}

#[test]
fn a_declared_precision_is_compared_exactly() {
    let declare = |precision| {
        let edit = format!(r#"sed 's/"ne":/"precision":"{precision}","ne":/g' "$2/dump.json" > new"#);
        Project::with_adapter(&format!(r#"{RIGHT}; {edit}; mv new "$2/dump.json""#))
    };
    declare("f16").test("values/f16").gives(0, &["F16: declared as f16"]);
    // Closer to the truth than f16 can be is not what was declared.
    declare("f16").test("values/q8_0/ordinary").gives(1, &["values differ"]);
    declare("f8").test("values/f16").gives(1, &["tensors[0].precision"]);
}
