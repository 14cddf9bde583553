//! `cargo xtask llama-cpp`: the names and key types that the pinned llama.cpp's loader knows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use ggufcheck_reference::ggml;
use itertools::Itertools;
use regex::Regex;

use crate::generated::{Files, Mode};

const FILE: &str = "harness/analysis/src/llama_cpp/facts.txt";
const HEADING: &str = "\
# What llama.cpp's loader knows, as KIND NAME [WORD...]. `cargo xtask llama-cpp` takes it from the pinned source,
# which is by the ggml authors, under the MIT licence. mod.rs explains the words.
";

/// The words of each kind and name.
#[derive(Default)]
struct Facts(BTreeMap<(&'static str, String), BTreeSet<&'static str>>);

impl Facts {
    fn add(&mut self, kind: &'static str, name: &str, words: impl IntoIterator<Item = (bool, &'static str)>) {
        let words = words.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word);
        self.0.entry((kind, name.into())).or_default().extend(words);
    }
}

struct Source {
    /// By path within `src`, without comments.
    files: BTreeMap<String, String>,
    /// The text that each `LLM_` constant stands for.
    names: BTreeMap<String, String>,
}

pub fn run(mode: Mode) -> Result<()> {
    let (source, mut facts) = (Source::read()?, Facts::default());
    source.architectures(&mut facts)?;
    source.keys(&mut facts)?;
    source.tensors(&mut facts);
    source.choices(&mut facts)?;
    for kind in ["architecture", "key", "tensor", "suffix", "tokenizer", "pre-tokenizer", "rope-scaling"] {
        ensure!(facts.0.keys().any(|fact| fact.0 == kind), "no {kind} was found: llama.cpp's source has changed");
    }
    let lines =
        facts.0.iter().map(|((kind, name), words)| [*kind, name].into_iter().chain(words.iter().copied()).join(" "));
    let text = format!("{HEADING}{}\n", lines.format("\n"));
    mode.apply("llama-cpp", &Files::from([(FILE.into(), text.into())]), &[])
}

/// The groups of each match.
fn matches<'a, const N: usize>(pattern: &str, text: &'a str) -> Vec<[&'a str; N]> {
    Regex::new(pattern).expect("the pattern is valid").captures_iter(text).map(|found| found.extract().1).collect()
}

/// From `start` to the end of that function or table.
fn body<'a>(code: &'a str, start: &str) -> Option<&'a str> {
    code.split_once(start)?.1.split_once("\n}").map(|(body, _)| body)
}

impl Source {
    fn read() -> Result<Self> {
        let top = ggml::source_folder()?.join("../src");
        let comment = Regex::new(r#"(?m)(^|\s)//.*|/\*.*?\*/"#)?;
        let mut files = BTreeMap::new();
        for entry in walkdir::WalkDir::new(&top) {
            let entry = entry.context("the pinned ggml is not a part of llama.cpp")?;
            if entry.file_type().is_file() {
                let code = comment.replace_all(&fs::read_to_string(entry.path())?, "").into_owned();
                files.insert(entry.path().strip_prefix(&top)?.to_string_lossy().replace('\\', "/"), code);
            }
        }
        let tables = files.get("llama-arch.cpp").context("llama.cpp has no llama-arch.cpp")?;
        let names = matches(r#"\{\s*(LLM_\w+),\s*"([^"]+)"\s*\}"#, tables);
        let names = names.into_iter().map(|[constant, name]| (constant.into(), name.into())).collect();
        Ok(Self { files, names })
    }

    fn part(&self, file: &str, start: &str) -> Result<&str> {
        self.files.get(file).and_then(|code| body(code, start)).with_context(|| format!("{file} has no `{start}`"))
    }

    fn shared_keys(&self) -> Result<&str> {
        self.part("llama-model.cpp", "llama_model_base::load_hparams(")
    }

    fn vocabulary(&self) -> Result<&str> {
        self.part("llama-vocab.cpp", "llama_vocab::impl::load(")
    }

    /// A word is given only where the code is so plain that no model of the architecture can escape it.
    fn architectures(&self, facts: &mut Facts) -> Result<()> {
        let classes = self.part("llama-model.cpp", "llama_model_mapping(llm_arch")?;
        let whole_rope = matches::<1>(r"if \((arch == .*)\) \{\s*if \(hparams.n_rot_full != ", self.shared_keys()?);
        for [constants, class] in matches(r"((?:case LLM_ARCH_\w+:\s*)+)return new (\w+)", classes) {
            let start = format!("{class}::load_arch_tensors(");
            let found = self.files.values().find_map(|file| Some((&file[..], body(file, &start)?)));
            let (file, code) = found.unwrap_or_default();
            let count = |pattern: &str| matches::<0>(pattern, code).len();
            let is_plain = count(r"\breturn\b|\bcontinue\b|\b(?:n_vocab|n_embd|n_layer)\s*=[^=]") == 0
                && matches::<0>(r"hparams\.(?:n_embd|n_layer_all|n_layer_nextn)\s*=[^=]", file).is_empty();
            let embedding =
                count(r"\n    tok_embd\s*= .*LLM_TENSOR_TOKEN_EMBD,.*\{\s*n_embd,\s*n_vocab\s*\}, 0\)") == 1;
            let required =
                matches(r#"\n {8}layer\.\w+\s*= create_tensor\(tn\((\w+),\s*"weight",\s*i\),.*\}, 0\);"#, code);
            let layers = count(r"\bfor \(") == 1
                && count(r"\n    for \(int i = 0; i < n_layer; (?:\+\+i|i\+\+)\)") == 1
                && required.iter().any(|&[constant]| self.names[constant].starts_with("blk.%d."))
                && count(r#"",\s*(?:\d|n_layer)"#) == 0;
            for [constant] in matches(r"(LLM_ARCH_\w+)", constants) {
                let mut listed = whole_rope.iter().flat_map(|[condition]| condition.split_whitespace());
                let words = [
                    (is_plain && embedding, "plain-embedding"),
                    (is_plain && layers, "plain-layers"),
                    (listed.contains(&constant), "whole-rope"),
                ];
                facts.add("architecture", &self.names[constant], words);
            }
        }
        Ok(())
    }

    /// A key's type is that of the variable that it is read into.
    fn keys(&self, facts: &mut Facts) -> Result<()> {
        const CALL: &str = r"ml\.get_key(_or_arr|)\s*\(\s*(LLM_KV_\w+),\s*[\w.>-]*?(\w+)\s*([,)][^;]*)";
        const DECLARATION: &str =
            r"\b(uint16_t|u?int32_t|float|bool|std::string|llama_pooling_type)(?:,\s*\w+>)?\s+(\w+)\s*[=;({]";
        let declared = |code| matches(DECLARATION, code).into_iter().map(|[ty, name]| (name, ty)).into_group_map();
        let members = declared(self.files.get("llama-hparams.h").context("llama.cpp has no llama-hparams.h")?);
        let mut unresolved = BTreeSet::new();
        for code in self.files.values().filter(|code| code.contains("ml.get_key")) {
            let locals = declared(code);
            for [or_array, constant, variable, rest] in matches(CALL, code) {
                let types = members.get(variable).into_iter().chain(locals.get(variable)).flatten().collect_vec();
                if types.is_empty() {
                    unresolved.insert(constant);
                }
                let types = types.into_iter().map(|&ty| match ty {
                    "uint16_t" => "u16",
                    "int32_t" => "i32",
                    "float" => "f32",
                    "bool" => "bool",
                    "std::string" => "string",
                    _ => "u32",
                });
                let array = [(!or_array.is_empty(), "array"), (rest.contains("n_layer"), "per-layer")];
                facts.add("key", &self.names[constant], types.map(|ty| (true, ty)).chain(array));
            }
            for [constant] in matches(r"ml\.get_arr(?:_n)?\s*\(\s*(LLM_KV_\w+)", code) {
                facts.add("key", &self.names[constant], [(true, "array")]);
            }
        }
        // Those that are not inside a condition.
        for [constant, rest] in matches(r"\n    ml\.get_key\w*\((LLM_KV_\w+),([^;]*);", self.shared_keys()?) {
            facts.add("key", &self.names[constant], [(true, "always"), (!rest.contains("false"), "required")]);
        }
        for [constant] in
            matches(r"(?:\n {8}|if \()ml\.get_key\((LLM_KV_TOKENIZER_(?:ADD|PRE|MODEL)\w*),", self.vocabulary()?)
        {
            facts.add("key", &self.names[constant], [(true, "always")]);
        }
        for [constant] in matches(r"\{ (LLM_KV_\w+),\s*special_\w+\s*\}", self.vocabulary()?) {
            facts.add("key", &self.names[constant], [(true, "u32"), (true, "always"), (true, "token")]);
        }
        facts.0.retain(|(_, name), _| !unresolved.iter().any(|&constant| self.names[constant] == *name));
        Ok(())
    }

    fn tensors(&self, facts: &mut Facts) {
        for (_, name) in self.names.iter().filter(|(constant, _)| constant.starts_with("LLM_TENSOR_")) {
            facts.add("tensor", name, []);
        }
        for code in self.files.values() {
            for [suffix] in matches(r#"\btn\([^,()]+,\s*"([^"]+)""#, code) {
                facts.add("suffix", suffix, []);
            }
            for [constant] in matches(r#"tn\((LLM_TENSOR_\w+),\s*"scale"[^)]*\),\s*\{\s*(?:1|n_expert)\s*\}"#, code) {
                facts.add("tensor", &self.names[constant], [(true, "scaled")]);
            }
        }
    }

    fn choices(&self, facts: &mut Facts) -> Result<()> {
        for [name] in matches(r#"tokenizer_pre == "([^"]+)""#, self.vocabulary()?) {
            facts.add("pre-tokenizer", name, []);
        }
        let branches = self.vocabulary()?.split_once("unknown tokenizer").context("the tokenizers have moved")?.0;
        for branch in branches.split("if (tokenizer_model") {
            let condition = branch.lines().next().unwrap_or_default();
            for [name] in matches(r#"== "([^"]+)""#, condition) {
                let words = [(branch.contains("load_bpe_ranks"), "merges"), (branch.contains("TYPE_NONE"), "empty")];
                facts.add("tokenizer", name, words);
            }
        }
        for [name] in matches(r#""(\w+)""#, self.part("llama-model.cpp", "LLAMA_ROPE_SCALING_TYPES =")?) {
            facts.add("rope-scaling", name, []);
        }
        Ok(())
    }
}
