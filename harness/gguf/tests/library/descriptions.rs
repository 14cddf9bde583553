//! A format's fields say what its kernel does, since the corpus and the reports are built on them.

use std::collections::BTreeSet;

use gguf_exact::{TensorType, dequantize};

use crate::{bits, noise};

#[test]
fn every_description_is_sound() {
    for &ty in TensorType::ALL {
        assert_eq!(ty.check_description(), Ok(()), "{ty}");
    }
}

#[test]
fn the_formula_gives_the_bits_that_the_kernel_does() {
    for &ty in TensorType::ALL {
        // Enough to meet every entry of the largest codebook, and every byte that is a scale.
        let count = if ty.block_len() == 1 { 1 << 16 } else { 2048 };
        let blocks = noise(0, count * ty.standalone_bytes());
        let mut decoded = vec![0.0; count * ty.block_len()];
        dequantize(ty, &blocks, &mut decoded).unwrap();
        let tree = ty.expression();
        for (block, decoded) in blocks.chunks(ty.standalone_bytes()).zip(decoded.chunks(ty.block_len())) {
            let described: Vec<_> = (0..ty.block_len()).map(|lane| tree.value(block, lane)).collect();
            assert_eq!(bits(&described), bits(decoded), "{ty}: the formula and the kernel disagree on {block:02x?}");
        }
    }
}

#[test]
fn an_item_changes_just_the_lanes_that_it_feeds() {
    for &ty in TensorType::ALL.iter().filter(|ty| ty.block_len() > 1) {
        let decode = |block: &[u8]| {
            let mut out = vec![0.0; ty.block_len()];
            dequantize(ty, block, &mut out).unwrap();
            bits(&out)
        };
        for (field, item) in ty.fields().iter().flat_map(|field| (0..field.count).map(move |item| (field, item))) {
            let mut changed = BTreeSet::new();
            for seed in 1..40 {
                let mut block = noise(1000 * seed, ty.standalone_bytes());
                let before = decode(&block);
                field.set(&mut block, item, seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 29);
                let after = decode(&block);
                changed.extend((0..ty.block_len()).filter(|&lane| before[lane] != after[lane]));
            }
            let fed = (0..ty.block_len()).filter(|&lane| ty.feeds(field, lane) && ty.item_of(field, lane) == item);
            assert_eq!(changed, fed.collect(), "{ty}: the kernel and `{}[{item}]` disagree", field.name);
        }
    }
}

#[test]
fn big_endian_blocks_have_the_words_reversed_that_gguf_py_reverses() {
    let swapped = |ty: TensorType| {
        let mut block: Vec<u8> = (0..ty.block_bytes() as u8).collect();
        ty.swap_byte_order(&mut block).map(|()| block[..10].to_vec()).ok()
    };
    assert_eq!(swapped(TensorType::Q5_0).unwrap(), [1, 0, 5, 4, 3, 2, 6, 7, 8, 9]);
    assert_eq!(swapped(TensorType::Q5_1).unwrap(), [1, 0, 3, 2, 7, 6, 5, 4, 8, 9]);
    assert_eq!(swapped(TensorType::IQ4_XS).unwrap(), [1, 0, 3, 2, 4, 5, 6, 7, 8, 9]);
    assert_eq!(swapped(TensorType::IQ2_XXS), None);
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
