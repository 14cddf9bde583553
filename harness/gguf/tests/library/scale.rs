//! Memory grows with the count of tensors, and not at all with the count of strings.

use gguf_exact::{Gguf, TensorType, ValueType};
use ggufcheck_corpus::RawWriter;

#[test]
fn a_million_tensors_take_a_few_words_each() {
    const COUNT: usize = 1_000_000;
    let mut writer = RawWriter::default();
    (0..COUNT).for_each(|index| _ = writer.tensor(index.to_string(), TensorType::I8, &[1], &[index as u8]).unwrap());
    let bytes = writer.to_bytes();
    let heap = allocation_counter::measure(|| {
        let file = Gguf::from_bytes(bytes).unwrap();
        assert_eq!(file.tensor_at(COUNT - 1).unwrap().data().unwrap(), [(COUNT - 1) as u8]);
    });
    assert!(heap.bytes_max < 80 * COUNT as u64 && heap.count_total < 100, "{heap:?}");
}

#[test]
fn ten_million_strings_take_no_memory() {
    const COUNT: usize = 10_000_000;
    let head = [&(ValueType::String as u32).to_le_bytes()[..], &(COUNT as u64).to_le_bytes()].concat();
    let array = [head, b"\x01\0\0\0\0\0\0\0a".repeat(COUNT)].concat();
    let bytes = RawWriter::default().raw_key("tokens", ValueType::Array as u32, &array).to_bytes();
    let heap = allocation_counter::measure(|| {
        let file = Gguf::from_bytes(bytes).unwrap();
        assert_eq!(file.get("tokens").unwrap().as_array().unwrap().len(), COUNT);
    });
    assert!(heap.bytes_total < 1000, "{heap:?}");
}
