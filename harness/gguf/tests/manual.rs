//! The examples of docs/library.md, word for word. This is one test in a process of its own, whose memory it measures.

use std::fs;
use std::io::{self, Read};

use gguf_exact::{Array, Gguf, Model, TensorType, ValueType, Writer, dequantize, f16, quantize};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROWS: u64 = 100_000;

fn read() -> Result {
    let model = Model::open("model.gguf")?; // or any shard of a split model
    let key = |name: &str| model.get(name).ok_or(format!("{name} is missing"));

    let architecture = key("general.architecture")?.as_str().ok_or("not text")?;
    let epsilon = key(&format!("{architecture}.attention.layer_norm_rms_epsilon"))?.as_f32().ok_or("not an f32")?;
    let tokens = key("tokenizer.ggml.tokens")?.as_array().ok_or("not an array")?;
    let first: Vec<String> = tokens.into_iter().take(3).map(|token| token.to_string()).collect();
    println!("{architecture} {epsilon} {first:?} of {}", tokens.len());

    let embedding = model.tensor("token_embd.weight").ok_or("no embedding")?;
    let all: Vec<f32> = embedding.to_vec()?; // on all cores
    let row: Vec<f16> = embedding.rows_to_vec(7..8)?; // the exact f32, rounded once to nearest even

    assert_eq!((architecture, epsilon, first.concat()), ("llama", 1e-5, "abc".into()));
    assert_eq!((all.len(), row), (32 * 8, vec![f16::ONE; 32]));
    Ok(())
}

fn rename() -> Result {
    let model = Model::open("model.gguf")?;
    let mut writer = Writer::copy_of(&model)?;
    writer.key("general.name", "Renamed".into());
    writer.save("renamed.gguf")?;
    Ok(())
}

fn blocks() -> Result {
    let (ty, values) = (TensorType::Q4_K, vec![0.5; 2 * 256]);
    let mut blocks = vec![0; 2 * ty.row_bytes(256)];
    quantize(ty, &values, 256, None, &mut blocks)?; // rows of 256 values, with no importances
    let mut decoded = vec![0.0; values.len()];
    dequantize(ty, &blocks, &mut decoded)?;

    Writer::default().key("answer", 42u32.into()).tensor("w", ty, &[256, 2], &blocks)?.save("tiny.gguf")?;

    assert_eq!(Gguf::open("tiny.gguf")?.tensor("w").unwrap().to_vec::<f32>()?, decoded);
    assert!(decoded.iter().all(|value| (value - 0.5).abs() < 0.001));
    Ok(())
}

fn make_model() -> Result {
    let (mut writer, tokens) = (Writer::default(), ["a", "b", "c", "d"].map(Into::into));
    writer.key("general.architecture", "llama".into()).key("general.name", "First".into());
    writer.key("llama.attention.layer_norm_rms_epsilon", 1e-5f32.into());
    writer.key("tokenizer.ggml.tokens", Array::new(ValueType::String, &tokens).into());
    writer.tensor("token_embd.weight", TensorType::F32, &[32, 8], &1f32.to_le_bytes().repeat(32 * 8))?;
    let sevens = |out: &mut dyn io::Write| Ok(io::copy(&mut io::repeat(7).take(1024 * ROWS), out).map(drop)?);
    Ok(writer.tensor_with("large", TensorType::I8, &[1024, ROWS], sevens)?.save("model.gguf")?)
}

#[test]
fn the_examples_run_and_a_key_is_changed_in_little_memory() -> Result {
    let words = |text: &str| text.split_whitespace().collect::<String>();
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/library.md"))?;
    let examples = Vec::from_iter(page.split("```rust").skip(1).filter_map(|rest| rest.split("```").next()));
    assert_eq!(examples.len(), 3);
    for example in examples {
        let body: String = example.lines().filter(|line| !line.starts_with("use ")).collect();
        assert!(words(include_str!("manual.rs")).contains(&words(&body)), "not run here: {example}");
    }

    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    [make_model, read, rename, blocks].iter().try_for_each(|example| example())?;
    if cfg!(target_os = "linux") {
        let status = fs::read_to_string("/proc/self/status")?;
        let peak: u64 = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse()?;
        assert!(peak < 64 << 10, "{peak} KiB");
    }
    let (old, new) = (Model::open("model.gguf")?, Model::open("renamed.gguf")?);
    assert_eq!(new.get("general.name"), Some("Renamed".into()));
    assert!(old.tensors().map(|it| it.data().unwrap()).eq(new.tensors().map(|it| it.data().unwrap())));
    Ok(std::env::set_current_dir(env!("CARGO_MANIFEST_DIR"))?)
}
