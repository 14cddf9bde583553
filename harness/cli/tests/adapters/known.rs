//! Lists of known failures.

use ggufcheck_conformance::known::Known;
use ggufcheck_conformance::{Dequantizer, Suite};

use crate::{Project, RIGHT};

/// An adapter that does this to the first tensor of `accept/no-keys`.
fn spoiling(action: &str) -> String {
    format!(r#"{RIGHT}; case "$1" in *no-keys*) {action} ;; esac"#)
}

const TRUNCATE: &str = r#": > "$2/0.bin""#;
const TEST: &str = "accept/no- --known known.txt";

fn entries(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#') && line.contains('/'));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn only_what_was_blessed_passes() {
    let project = Project::with_adapter(&spoiling(TRUNCATE));
    project.test(TEST).gives(2, &["cannot read known.txt", "--bless"]);
    project.test(&format!("{TEST} --bless")).gives(0, &[]);
    assert_eq!(entries(&project.read("known.txt")), ["accept/no-keys/* wrong-size edge"]);
    project.test(TEST).gives(0, &["as the list of known failures says"]);
    for (script, departure) in [
        (spoiling(""), "accept/no-keys/only: passes, but line 5 says wrong-size"),
        (
            spoiling(r#"printf %16s x > "$2/0.bin""#),
            "accept/no-keys/only: wrong-value edge, but line 5 says wrong-size",
        ),
        (spoiling("exit 1"), "accept/no-keys: new failure, crash"),
    ] {
        project.write("my adapter.sh", script);
        project.test(TEST).gives(1, &[departure]);
    }
}

#[test]
fn giving_up_on_a_tensor_is_a_departure() {
    let project = Project::with_adapter(&spoiling(r#"rm "$2/0.bin""#));
    project.write("known.txt", "");
    project.test(TEST).gives(1, &["accept/no-keys/only: new failure, incomplete", "with 1 departure from"]);
}

#[test]
fn blessing_keeps_comments_and_what_the_filter_left_out() {
    let project = Project::with_adapter(&spoiling(TRUNCATE));
    let list =
        "# Ours.\n\n# Above.\naccept/no-keys/* nan # Beside.\naccept/no-tensors crash\nreject/version-0 accepted\n";
    project.write("shared.txt", list);
    std::os::unix::fs::symlink("shared.txt", project.0.path().join("known.txt")).unwrap();
    project.test(&format!("{TEST} --bless")).gives(0, &[]);
    let blessed = project.read("shared.txt");
    assert!(blessed.starts_with("# Ours.\n\n# Above.\n"), "{blessed}");
    assert_eq!(entries(&blessed), ["accept/no-keys/* wrong-size edge # Beside.", "reject/version-0 accepted"]);
    project.test(&format!("{TEST} --bless")).gives(0, &[]);
    assert_eq!(project.read("shared.txt"), blessed);
}

#[test]
fn a_list_may_be_saved_on_any_system() {
    let project = Project::with_adapter(&spoiling(TRUNCATE));
    for list in ["\u{FEFF}accept/no-keys/*\tWrong-Size\r\n", "# Old.\r  accept/no-keys/only\u{A0}wrong-size  "] {
        project.write("known.txt", list);
        project.test(TEST).gives(0, &[]);
    }
}

#[test]
fn a_bad_list_is_refused_with_its_line_and_left_alone() {
    let project = Project::with_adapter(RIGHT);
    for (list, cause) in [
        (&b"\naccept/plain broken"[..], "line 2: \"broken\" is not one of pass, unsupported"),
        (b"accept/plain", "line 1: expected a trial and a kind"),
        (b"values/* unsupported", "line 1: \"values/*\" is not a trial's name"),
        (b"\x1B[31ma/b crash", "is not a trial's name"),
        (b"a/b crash\na/b header", "line 2: \"a/b\" is already on line 1"),
        (b"#\n# caf\xE9", "line 2: this is not UTF-8"),
    ] {
        project.write("known.txt", list);
        project.test(&format!("{TEST} --bless")).gives(2, &["known.txt", cause]);
        assert_eq!(std::fs::read(project.0.path().join("known.txt")).unwrap(), list);
    }
}

#[test]
fn a_stale_line_fails_a_whole_run_until_it_is_blessed_away() {
    let project = Project::new();
    project.write("known.txt", "format 2\nsingle/q8_0/* wrong-size\nsingle/gone crash\n");
    let suite =
        Suite::of(Dequantizer::new("mine", |_, _| Some(Vec::new()))).with_cases(|case| case.name == "single/q8_0");
    let (mut report, path) = (suite.run("", |_, _| {}).unwrap(), project.0.path().join("known.txt"));
    report.expect(&Known::read(&path).unwrap());
    assert!(!report.passed());
    assert_eq!(report.surprises().unwrap(), ["single/gone: stale, line 3 speaks of no trial that ran"]);
    report.expect(&Known::read(&path).unwrap().bless(&report).unwrap());
    assert!(report.passed());
    assert_eq!(entries(&project.read("known.txt")), ["single/q8_0/* wrong-size wrong"]);
}
