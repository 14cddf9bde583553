//! Files with one peculiarity each. Their tensors are F32 unless the peculiarity needs another type, so that any
//! reader can take part.

mod accept;
mod disputed;
mod reject;

use gguf_exact::{Array, Encoding, TensorType, Value, ValueType};

use crate::values::ordinary_blocks;
use crate::{Case, Random, RawWriter, Source};

const ALIGNMENT: &str = "general.alignment";
/// The bytes of the magic, the version and the two counts.
const PREAMBLE: usize = 24;

pub fn cases() -> impl Iterator<Item = Case> {
    [accept::cases(), reject::cases(), disputed::cases()].into_iter().flatten()
}

fn small(bytes: Vec<u8>) -> Source {
    Source::Small(Box::new(move || bytes.clone()))
}

/// A file that holds only what `add` adds.
fn bare(add: impl FnOnce(&mut RawWriter) -> &mut RawWriter) -> Vec<u8> {
    add(&mut RawWriter::default()).to_bytes()
}

/// A file with what `add` adds between two keys and before a tensor, which show if it was misread.
fn file(add: impl FnOnce(&mut RawWriter) -> &mut RawWriter) -> Vec<u8> {
    encoded(Encoding::default(), add).to_bytes()
}

fn encoded(encoding: Encoding, add: impl FnOnce(&mut RawWriter) -> &mut RawWriter) -> RawWriter {
    let mut writer = RawWriter::new(encoding);
    add(writer.key("general.architecture", "ggufcheck".into()));
    writer.key("test.after", Value::U32(0x0102_0304)).f32("after", &[5, 3]);
    writer
}

fn version(version: u32) -> Encoding {
    Encoding { version, big_endian: false }
}

fn patched(mut bytes: Vec<u8>, offset: usize, with: &[u8]) -> Vec<u8> {
    bytes[offset..][..with.len()].copy_from_slice(with);
    bytes
}

/// The offset just behind the first `marker`.
fn behind(bytes: &[u8], marker: &str) -> usize {
    bytes.windows(marker.len()).position(|window| window == marker.as_bytes()).expect("the marker is there")
        + marker.len()
}

/// Ends the file `extra` bytes behind the first `marker`.
fn cut_behind(mut bytes: Vec<u8>, marker: &str, extra: usize) -> Vec<u8> {
    bytes.truncate(behind(&bytes, marker) + extra);
    bytes
}

fn cut_short(mut bytes: Vec<u8>, missing: usize) -> Vec<u8> {
    bytes.truncate(bytes.len() - missing);
    bytes
}

fn f32_data(name: &str, count: usize) -> Vec<u8> {
    ordinary_blocks(TensorType::F32, count, &mut Random::named(name))
}

/// The edges of each type of value but arrays.
fn samples() -> Vec<Vec<Value<'static>>> {
    let f32s = [0.1, -0.0, f32::MAX, f32::from_bits(1), f32::NEG_INFINITY, f32::NAN];
    let f64s = [0.1, -0.0, f64::MAX, f64::from_bits(1), f64::NEG_INFINITY, f64::NAN];
    vec![
        [u8::MAX, 0, 1].map(Value::U8).into(),
        [i8::MIN, -1, i8::MAX].map(Value::I8).into(),
        [0xFFFE, 0, 0x0102].map(Value::U16).into(),
        [i16::MIN, -2, i16::MAX].map(Value::I16).into(),
        [0xFFFF_FFFE, 0, 0x0102_0304].map(Value::U32).into(),
        [i32::MIN, -2, i32::MAX].map(Value::I32).into(),
        [u64::MAX - 1, 0, (1 << 53) + 1].map(Value::U64).into(),
        [i64::MIN + 1, -2, i64::MAX].map(Value::I64).into(),
        f32s.map(Value::F32).into(),
        f64s.map(Value::F64).into(),
        [true, false, true].map(Value::Bool).into(),
        ["one", "", "three words here"].map(Value::from).into(),
    ]
}

/// Short ways to add what these cases need.
trait Add {
    fn typed(&mut self, name: &[u8], ty: TensorType, ne: &[u64]) -> &mut Self;
    fn array(&mut self, key: &str, item_type: ValueType, items: &[Value]) -> &mut Self;
    /// An F32 tensor of eight values, wherever we say.
    fn placed(&mut self, name: &str, offset: u64) -> &mut Self;

    fn f32(&mut self, name: impl AsRef<[u8]>, ne: &[u64]) -> &mut Self {
        self.typed(name.as_ref(), TensorType::F32, ne)
    }
}

impl Add for RawWriter {
    fn typed(&mut self, name: &[u8], ty: TensorType, ne: &[u64]) -> &mut Self {
        let count = ne.iter().product::<u64>() as usize / ty.block_len();
        let blocks = ordinary_blocks(ty, count, &mut Random::named(&String::from_utf8_lossy(name)));
        self.tensor(name, ty, ne, &blocks).expect("the blocks fill the shape")
    }

    fn array(&mut self, key: &str, item_type: ValueType, items: &[Value]) -> &mut Self {
        self.key(key, Value::Array(Array::new(item_type, items)))
    }

    fn placed(&mut self, name: &str, offset: u64) -> &mut Self {
        self.raw_tensor(name, TensorType::F32.id(), &[8], Some(offset), f32_data(name, 8))
    }
}

/// One value and one array of each type, and tensors of two shapes.
fn a_bit_of_everything(writer: &mut RawWriter) -> &mut RawWriter {
    for values in samples() {
        let ty = values[0].ty();
        writer.key(format!("test.{ty}"), values[0]).array(&format!("test.{ty}_array"), ty, &values);
    }
    writer.f32("vector", &[7]).f32("cube", &[2, 3, 4])
}

/// A tensor of each type of block, or else of number, that the released gguf-py can make big-endian.
fn swappable_tensors(writer: &mut RawWriter, blocks: bool) -> &mut RawWriter {
    use TensorType as T;
    // Single bytes need no swapping, and leaving them out spares readers that lack the newest types.
    let numbers = [T::F32, T::F16, T::BF16, T::F64, T::I16, T::I32, T::I64];
    for &ty in if blocks { &[T::Q4_0, T::Q8_0, T::Q4_K, T::Q6_K, T::MXFP4, T::NVFP4][..] } else { &numbers } {
        writer.typed(crate::values::slug(ty).as_bytes(), ty, &[3 * ty.block_len() as u64, 2]);
    }
    writer
}
