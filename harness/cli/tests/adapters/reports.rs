//! The forms of the report.

use crate::{Project, RIGHT};

#[test]
fn markup_stays_text_in_every_form() {
    // The file has markup and an escape sequence in a tensor's name, which a missing tensor brings out.
    let project = Project::with_adapter(
        r#"printf '<script>]]>&\033[2J\001\377'; echo '{"verdict": "ok", "tensors": []}' > "$2/dump.json""#,
    );
    let run = project.test("text-markup --html out/report.html --junit out/report.xml");
    run.gives(1, &[r"| <script>]]>&\u{1b}[2J", "<b>"]);
    for text in [&run.stdout, &project.read("out/report.html"), &project.read("out/report.xml")] {
        assert!(!text.contains(['\u{1B}', '\u{1}']), "{text}");
    }
    for file in ["out/report.html", "out/report.xml"] {
        let text = project.read(file);
        assert!(text.contains("&lt;script&gt;]]&gt;&amp;") && text.contains("&lt;b&gt;"), "{text}");
        assert!(!text.contains("<script") && !text.contains("<b>"), "{text}");
    }
}

#[test]
fn junit_keeps_failures_and_crashes_apart() {
    let cases = r#"*-8.gguf) exit 1 ;; *-16.gguf) : > "$2/0.bin" ;; *-64.gguf) rm "$2/0.bin" ;;"#;
    let project = Project::with_adapter(&format!(r#"{RIGHT}; case "$1" in {cases} esac"#));
    project.test("accept/alignment --junit report.xml").gives(1, &[]);
    let xml = project.read("report.xml");
    for (element, kind) in [("<error", "crash"), ("<failure", "wrong-size"), ("<failure", "incomplete")] {
        let kind = format!("type=\"{kind}\"");
        assert_eq!(xml.lines().filter(|line| line.contains(element) && line.contains(&kind)).count(), 1, "{xml}");
    }
    project.test("accept/alignment --junit report.xml --known known.txt --bless").gives(0, &[]);
    let xml = project.read("report.xml");
    assert!(!xml.contains("<error") && !xml.contains("<failure") && xml.contains("known: crashed"), "{xml}");
}

#[test]
fn the_rerun_command_shows_the_same_failure() {
    let project = Project::with_adapter(&format!(r#"{RIGHT}; : > "$2/0.bin""#));
    let run = project.test("accept/alignment");
    let command = run.stdout.lines().find_map(|line| line.strip_prefix("  rerun: ggufcheck ")).unwrap();
    let words = shlex::split(command).unwrap();
    project.run(&words.iter().map(String::as_str).collect::<Vec<_>>()).gives(1, &["FAILED: 1 failed;"]);
}

#[test]
fn a_report_replaces_neither_the_list_nor_a_pipe() {
    let project = Project::with_adapter(&format!("{RIGHT}; mkfifo pipe"));
    project.test("accept/plain --known list --bless --html ./list").gives(2, &["would replace list"]);
    project.test("accept/plain --html pipe").gives(2, &["cannot write pipe: it is not a regular file"]);
}
