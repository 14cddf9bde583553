//! Big-endian blocks are defined by the converter of the gguf-py inside the pinned llama.cpp, which is newer than the
//! released one.

use std::io::Write;
use std::process::{Command, Stdio};

use gguf_exact::{Gguf, TensorType};
use ggufcheck_corpus::values::slug;
use ggufcheck_reference::{ggml, gguf_py};

#[test]
#[ignore = "needs the references"]
fn what_llama_cpp_makes_big_endian_gives_the_same_blocks() {
    let (python, packages) = gguf_py::packages().unwrap();
    let script = ggml::source_folder().unwrap().join("../gguf-py/gguf/scripts/gguf_convert_endian.py");
    let (folder, cases) = (tempfile::tempdir().unwrap(), ggufcheck_corpus::cases());
    for &ty in TensorType::ALL.iter().filter(|ty| ty.block_len() > 1 && ty.fork().is_none()) {
        let case = cases.iter().find(|case| case.name == format!("single/{}", slug(ty))).unwrap();
        let path = case.write_below(folder.path()).unwrap();
        let little = Gguf::from_bytes(std::fs::read(&path).unwrap()).unwrap();

        let mut command = Command::new(&python);
        command.arg("-B").args([&script, &path]).arg("big").env("PYTHONPATH", &packages);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // It asks for this only if it knows the type.
        _ = child.stdin.take().unwrap().write_all(b"YES\n");
        let converts = child.wait().unwrap().success();
        assert_eq!(ty.swap_byte_order(&mut []).is_ok(), converts, "{ty}");
        if converts {
            let big = Gguf::open(&path).unwrap();
            assert!(big.encoding().big_endian, "{ty}");
            for (big, little) in big.tensors().zip(little.tensors()) {
                assert!(big.blocks(0..big.n_values()).unwrap() == little.data().unwrap(), "{ty}: {}", big.name());
            }
        }
    }
}
