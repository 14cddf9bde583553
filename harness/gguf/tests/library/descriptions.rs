//! A format's fields say what its kernel does, since the corpus and the reports are built on them.

use gguf_exact::{Kind, TensorType, dequantize_to_vec};

use crate::{bits, noise};

#[test]
fn every_bit_of_a_block_belongs_to_one_field() {
    for &ty in TensorType::ALL {
        let mut owned: Vec<_> =
            ty.fields().iter().flat_map(|it| (0..it.count).flat_map(|item| it.positions(item))).collect();
        owned.sort_unstable();
        assert!(owned.iter().copied().eq(0..8 * ty.block_bytes()), "{ty}: the fields overlap or leave a gap");
    }
}

#[test]
fn an_item_changes_only_its_own_share_of_the_values() {
    for &ty in TensorType::ALL.iter().filter(|ty| ty.block_len() > 1) {
        for field in ty.fields().iter().filter(|field| !matches!(field.kind, Kind::Trits)) {
            for item in 0..field.count {
                let mut shares = std::collections::BTreeSet::new();
                for seed in 1..12 {
                    let mut block = noise(1000 * seed, ty.block_bytes());
                    let before = bits(&dequantize_to_vec(ty, &block).unwrap());
                    let flipped = !field.get(&block, item);
                    field.set(&mut block, item, flipped);
                    let after = bits(&dequantize_to_vec(ty, &block).unwrap());
                    let changed = (0..ty.block_len()).filter(|&lane| before[lane] != after[lane]);
                    shares.extend(changed.map(|lane| lane * field.count / ty.block_len()));
                }
                let expected = if matches!(field.kind, Kind::Unused) { vec![] } else { vec![item] };
                assert_eq!(Vec::from_iter(shares), expected, "{ty}: the kernel and `{}` disagree", field.name);
            }
        }
    }
}

#[test]
fn a_plain_float_is_described_as_it_is_decoded() {
    for &ty in TensorType::ALL {
        let [field] = ty.fields() else { continue };
        let Some(float) = field.kind.float() else { continue };
        let bytes = noise(0, 4096 * ty.block_bytes());
        let described: Vec<_> =
            bytes.chunks(ty.block_bytes()).map(|it| (float.value)(field.get(it, 0)) as f32).collect();
        assert_eq!(bits(&described), bits(&dequantize_to_vec(ty, &bytes).unwrap()), "{ty}");
    }
}

#[test]
fn a_type_is_found_by_its_id_and_its_name() {
    for &ty in TensorType::ALL {
        assert_eq!(TensorType::from_id(ty.id()).unwrap().name(), ty.name());
        assert_eq!(TensorType::from_name(&ty.name().to_lowercase()), Some(ty));
        // Decoding in stages depends on it.
        assert!(1024usize.is_multiple_of(ty.block_len()), "{ty}");
    }
    assert_eq!((TensorType::from_id(4), TensorType::from_name("Q4_2")), (None, None));
    assert_eq!(TensorType::Q4_0.bits_per_weight(), 4.5);
}

#[test]
fn an_item_shows_as_its_shortest_decimal() {
    let show = |ty: TensorType, block: &[u8]| ty.fields()[0].show(block, 0);
    assert_eq!(show(TensorType::F32, &0.1f32.to_le_bytes()), "0.1 (0x3dcccccd)");
    assert_eq!(show(TensorType::F64, &1e300f64.to_le_bytes()), "1e300 (0x7e37e43c8800759c)");
    assert_eq!(show(TensorType::I16, &(-2i16).to_le_bytes()), "-2");
}
