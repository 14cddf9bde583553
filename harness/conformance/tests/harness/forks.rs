//! Formats that ggml does not have.

use gguf_exact::{TensorType, dequantize_rows_to_vec, dequantize_to_vec};
use ggufcheck_conformance::compare::{Mismatch, Origin, compare_values};
use ggufcheck_conformance::{Dequantizer, Grade, Precision, Suite};
use ggufcheck_corpus::Random;
use ggufcheck_corpus::values::ordinary_blocks;

use crate::run;

#[test]
fn a_forks_type_is_tried_only_if_required_and_then_its_reference_is_named() {
    let report = |required: &[TensorType]| {
        let right = Dequantizer::new("right", |ty, blocks| dequantize_rows_to_vec(ty, blocks, ty.block_len()).ok());
        run(Suite::of(right).require(required.iter().copied()), &["single/iq4_ks", "single/q4_0"]).unwrap()
    };
    let (spared, tried) = (report(&[]), report(&[TensorType::IQ4_KS]));
    assert!(spared.passed() && spared.outcomes.iter().all(|outcome| outcome.ty == Some(TensorType::Q4_0)));
    assert!(tried.passed() && tried.outcomes.len() == 2 * spared.outcomes.len());
    assert!(!spared.text().contains("ik_llama.cpp") && tried.text().contains("ik_llama.cpp"), "{}", tried.text());
}

#[test]
fn a_description_that_the_reference_contradicts_excuses_nothing() {
    let (ty, blocks) = (TensorType::Q6_0, ordinary_blocks(TensorType::Q6_0, 1, &mut Random::named("fork")));
    let described: Vec<f32> = dequantize_to_vec(ty, &blocks).unwrap();
    let reference: Vec<f32> = described.iter().map(|value| value * 2.0).collect();
    let (origin, mut found) =
        (Origin { ty: Some(ty), first: 0, blocks: &blocks, offset: 0, columns: 32 }, Mismatch::default());
    compare_values(
        bytemuck::cast_slice(&reference),
        bytemuck::cast_slice(&described),
        Precision::F32,
        origin,
        &mut found,
    );
    assert!(found.is_misdescribed && found.grade() == Grade::Wrong);
}
