//! `--worker`. F32 needs no decoding, so a shell script with `cp` is a right worker.

use crate::Project;

/// A worker that declares `hello`, and runs `misdeed` before it copies IN to OUT.
fn worker(hello: &str, misdeed: &str) -> Project {
    let project = Project::new();
    let script = format!(
        r#"echo started >> starts
        while IFS="$(printf '\t')" read -r task type columns in out; do
            case $task in
                hello) echo "loading"; echo "@ok {hello}" ;;
                read) "$GGUFCHECK" dump "$type" "$columns"; echo "$in" >> reads; echo @ok ;;
                *) echo "$type" >> types; {misdeed}
                   cp "$in" "$out"; echo @ok ;;
            esac
        done"#
    );
    project.write("worker.sh", script);
    project
}

impl Project {
    fn work(&self, arguments: &str) -> crate::Run {
        self.run(&["test", "--worker", "sh worker.sh"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
    }
}

#[test]
fn it_is_started_once_a_core_and_asked_only_for_what_it_declared_as_it_spelt_it() {
    for spelling in ["0", "f32"] {
        let project = worker(&format!("dequantize={spelling},IQ9_Z gpu"), "");
        project
            .work("values/")
            .gives(0, &["not covered: dequantize F16, BF16", "reading files", "dequantize=IQ9_Z, gpu"]);
        assert!(project.read("types").lines().all(|ty| ty == spelling));
        assert!(project.read("starts").lines().count() <= std::thread::available_parallelism().unwrap().get());
    }
}

#[test]
fn all_that_it_declares_is_due() {
    worker("dequantize=F32,Q8_0", "").work("single/").gives(1, &["Q8_0: the blocks are decoded as F32"]);
    let refuse = r#"[ "$type" = F32 ] || { echo "@error no such type"; continue; }"#;
    worker("dequantize=F32,Q8_0", refuse).work("single/").gives(1, &["It reports an error: no such type"]);
    worker("dequantize=F32", "").work("single/ --require q4_k").gives(1, &["Q4_K: required"]);
    worker("dequantize=F32", "").work("single/f32 --require q4_k").gives(1, &["Q4_K: required"]);
    worker("dequantize=F32 quantize=Q6_0", "").work("single/f32").gives(0, &["no trials for: quantize=Q6_0"]);
    worker("dequantize=F32", "").work("single/q4_k").gives(1, &["nothing was compared"]);
}

#[test]
fn each_misdeed_is_named_and_costs_only_its_own_request() {
    for (misdeed, message) in [
        ("echo dying >&2; exit 7", "it ended with exit status: 7"),
        ("sleep 60", "it hangs"),
        ("yes", "it floods its output"),
        ("printf @ok; read -r more; exit", "flush stdout"),
        ("echo done; continue", "no line that starts with @ok"),
        ("echo @ok; continue", "wrote no OUT"),
        ("echo '@error out of memory'; continue", "error: out of memory"),
    ] {
        let project = worker("dequantize=F32", &format!(r#"[ "$columns" != 1027 ] || {{ {misdeed}; }}"#));
        let run = project.work("values/f32 --timeout 1.5 --json");
        let total = &serde_json::from_str::<serde_json::Value>(&run.gives(1, &[message]).stdout).unwrap()["total"];
        let bad: u64 = ["failed", "crashed", "timed_out"].iter().map(|word| total[word].as_u64().unwrap()).sum();
        assert_eq!((bad, &run.trial("values/f32/last")["status"]), (1, &"pass".into()), "{misdeed}");
    }
}

#[test]
fn one_that_cannot_say_hello_is_exit_2() {
    worker("", "").work("values/").gives(2, &["declares nothing"]);
    worker("dequantize=F32, Q8_0", "").work("values/").gives(2, &["commas and no spaces"]);
    Project::new().work("values/").gives(2, &["fails at `hello`", "worker.sh"]);
}

#[test]
fn one_that_reads_gets_files_and_chosen_tensors_and_both_ways_count() {
    let project = worker("read", "");
    project.work("accept/many-tensors").gives(0, &["262 passed"]);
    assert!(project.read("reads").starts_with("none\n0,1,2,"));
    worker("read dequantize=F32", r#"printf wrong | dd of="$in" conv=notrunc"#)
        .work("single/f32")
        .gives(1, &["F32: wrong"]);
}
