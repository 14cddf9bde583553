//! What is written is read back.

use gguf_exact::{Array, Encoding, Gguf, TensorType, Value, ValueType};
use ggufcheck_corpus::RawWriter;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{noise, seeded};

fn values(number: u64, text: &[u8]) -> [Value<'_>; 12] {
    use Value::*;
    let (n, float) = (number, (number >> 40) as f32 - 0.5);
    let signed = [I8(n as i8), I16(n as i16), I32(n as i32), I64(n as i64)];
    let others = [U8(n as u8), U16(n as u16), U32(n as u32), U64(n), F32(float), F64(float.into())];
    [&signed[..], &others, &[Bool(n % 2 == 1), String(text.into())]].concat().try_into().unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn keys_and_tensors_come_back_in_any_encoding(
        (version, big_endian, alignment) in (1u32..=3, any::<bool>(), 0u32..10),
        keys in btree_map(vec(1u8.., 1..12), (any::<u64>(), vec(any::<u8>(), 0..20), 0usize..12, 0usize..3), 0..6),
        tensors in btree_map(vec(any::<u8>(), 0..70), (select(TensorType::ALL), vec(0u64..4, 1..6)), 0..5),
    ) {
        let encoding = Encoding { version, big_endian };
        let singles: Vec<_> = keys.values().map(|(number, text, ty, _)| [values(*number, text)[*ty]; 3]).collect();
        let arrays: Vec<_> = singles.iter().map(|items| [Value::Array(Array::new(items[0].ty(), items)); 2]).collect();
        let at_depth = |index: usize, depth: usize| {
            [singles[index][0], arrays[index][0], Value::Array(Array::new(ValueType::Array, &arrays[index]))][depth]
        };
        let mut metadata: Vec<_> = keys.iter().enumerate().map(|(i, (key, it))| (&key[..], at_depth(i, it.3))).collect();
        metadata.push((b"general.alignment", Value::U32(1 << alignment)));

        let mut writer = RawWriter::new(encoding);
        metadata.iter().for_each(|&(key, value)| _ = writer.key(key, value));
        let mut written = Vec::new();
        for (name, (ty, mut ne)) in tensors {
            ne[0] *= ty.block_len() as u64;
            let blocks = noise(name.len() as u64, ne[1..].iter().product::<u64>() as usize * ty.row_bytes(ne[0] as usize));
            match writer.tensor(&name, ty, &ne, &blocks) {
                Ok(_) => written.push((name, ty, ne, blocks)),
                Err(error) => prop_assert!(big_endian && error.cause().name() == "big-endian-undefined"),
            }
        }

        let file = Gguf::from_bytes(writer.to_bytes()).unwrap();
        prop_assert_eq!((file.encoding(), file.alignment()), (encoding, 1 << alignment));
        prop_assert_eq!(file.metadata().map(|(key, value)| (&**key, value)).collect::<Vec<_>>(), metadata);
        prop_assert_eq!(file.tensors().len(), written.len());
        for (name, ty, ne, blocks) in written {
            let tensor = file.tensor(name).unwrap();
            prop_assert_eq!((tensor.ty().unwrap(), tensor.ne()), (ty, &ne[..]));
            prop_assert_eq!(tensor.blocks(0..tensor.n_values()).unwrap(), ty.to_standalone(&blocks, ne[0] as usize));
        }
    }
}

#[test]
fn arrays_differ_by_item_type_and_by_item() {
    let [one, two] = [[Value::U8(1)], [Value::U8(2)]];
    assert_ne!(Array::new(ValueType::U8, &one), Array::new(ValueType::U8, &two));
    assert_ne!(Array::new(ValueType::U8, &[]), Array::new(ValueType::I8, &[]));
    assert!(Array::new(ValueType::U8, &[]).is_empty() && !Array::new(ValueType::U8, &one).is_empty());
    assert_eq!(values(u64::MAX, b"").iter().filter_map(Value::as_integer).filter(|&number| number == -1).count(), 4);
}

#[test]
fn the_smallest_entries_are_not_taken_for_a_count_that_cannot_fit() {
    let (strings, arrays) = ([Value::from(""); 200], [Value::Array(Array::new(ValueType::U8, &[])); 200]);
    for version in [1, 3] {
        let [mut keys, mut tensors] = [0; 2].map(|_| RawWriter::new(Encoding { version, big_endian: false }));
        tensors.key("general.alignment", Value::U32(1));
        for name in 1..=u8::MAX {
            keys.key([name], Value::U8(0));
            tensors.tensor([name], TensorType::I8, &[], &[0]).unwrap();
        }
        assert_eq!(Gguf::from_bytes(keys.to_bytes()).unwrap().metadata().len(), 255);
        assert_eq!(Gguf::from_bytes(tensors.to_bytes()).unwrap().tensors().len(), 255);
        for items in [&strings, &arrays] {
            let array = Value::Array(Array::new(items[0].ty(), items));
            let file =
                Gguf::from_bytes(RawWriter::new(Encoding { version, big_endian: false }).key("a", array).to_bytes());
            assert_eq!(file.unwrap().get("a"), Some(array));
        }
    }
}

#[test]
fn values_convert_display_and_index() {
    let (tokens, scores) = (["a", "b\n", "c"].map(Value::from), [0.5f32, -1.0, 2.0].map(Value::from));
    let mut writer = RawWriter::default();
    writer.key("tokens", Array::new(ValueType::String, &tokens).into());
    let bytes = writer.key("scores", Array::new(ValueType::F32, &scores).into()).to_bytes();
    let file = Gguf::from_slice(&bytes).unwrap();
    for (key, items, shown) in [("tokens", tokens, r#"["a", "b\n", "c"]"#), ("scores", scores, "[0.5, -1, 2]")] {
        let array = file.get(key).unwrap().as_array().unwrap();
        assert!((0..5).all(|index| array.get(index) == items.get(index).copied()) && array.into_iter().eq(items));
        assert_eq!(Value::from(array).to_string(), shown);
    }
    assert_eq!(
        (tokens[0].as_str(), Value::String(b"\xFF".into()).as_str(), scores[0].as_str()),
        (Some("a"), None, None)
    );
    assert_eq!((scores[0].as_f32(), scores[0].as_f64(), Value::from(0.1).as_f32()), (Some(0.5), Some(0.5), None));
    assert_eq!((Value::from(true).as_bool(), Value::from(1u8).as_bool()), (Some(true), None));
    assert_eq!((Value::from(7i8).as_u64(), Value::from(-7i8).as_u64()), (Some(7), None));
    assert_eq!(format!("{} {:.2} {:>3}", tokens[0], scores[0], Value::from(-7i8)), "a 0.50  -7");
}
