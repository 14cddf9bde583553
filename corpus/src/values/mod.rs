//! Each type's tensors, all derived from its description. Each isolates one thing and is named for it;
//! `docs/exactness.md` lists them.

mod exact;
mod floats;

pub use exact::plainest_block;
pub use floats::{power_of_two, specials};
use gguf_exact::{Field, Kind, TensorType, WarningKind};
use include_dir::{Dir, include_dir};

use crate::{Case, Make, Opening, Random, RawWriter, Source, Task};

/// The widest field whose every value is tried in every position.
pub const WIDEST_EXHAUSTED: usize = 11;
/// Values in a row of the real weights.
pub const REAL_ROW_LEN: usize = 768;

static INPUTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/inputs");

/// Real weights as the type's reference quantized them, if it can.
pub fn real_blocks(ty: TensorType) -> Option<&'static [u8]> {
    INPUTS.get_file(format!("real/{}.bin", slug(ty))).map(|file| file.contents())
}

/// The same weights before that.
pub fn real_weights() -> Vec<f32> {
    let file = INPUTS.get_file("gpt2-slice.bin").expect("it is committed");
    file.contents().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// A type's name in paths and trial names.
pub fn slug(ty: TensorType) -> String {
    ty.name().to_lowercase()
}

/// Random blocks whose floats are of an ordinary size.
pub fn ordinary_blocks(ty: TensorType, count: usize, random: &mut Random) -> Vec<u8> {
    let mut blocks = random.bytes(count * ty.standalone_bytes());
    for (field, float) in ty.fields().iter().filter_map(|field| Some((field, field.kind.float()?))) {
        for block in blocks.chunks_exact_mut(ty.standalone_bytes()) {
            fill(field, block, |_| floats::ordinary(float, random));
        }
    }
    blocks
}

/// Sets every item of a field.
pub fn fill(field: &Field, block: &mut [u8], mut value: impl FnMut(usize) -> u64) {
    (0..field.count).for_each(|item| field.set(block, item, value(item)));
}

pub(crate) fn cases() -> Vec<Case> {
    let of_type = |&ty: &TensorType| {
        let case = |folder, why, source: fn(Make) -> Source, make: fn(Tensors) -> Vec<u8>| {
            let source = source(Box::new(move || make(Tensors::new(ty))));
            let opening = Opening::Opens(if ty.fork().is_some() { &[WarningKind::ForkType] } else { &[] });
            Case {
                task: Task::Dequantize,
                ty: Some(ty),
                opening,
                // ggml makes Q8_K only from activations, and no converter writes it.
                realistic: ty != TensorType::Q8_K,
                ..Case::new(format!("{folder}/{}", slug(ty)), why, source)
            }
        };
        let why = format!("One {ty} tensor with room behind it, which a reader opens whatever block size it assumes.");
        let mut cases = vec![
            case("single", why, Source::Big, Tensors::single),
            case("values", format!("Each field, bit, code and shape of {ty}."), Source::Small, Tensors::small),
            case("big", format!("More {ty} values than a 16-bit index can count."), Source::Big, Tensors::big),
        ];
        let why = format!("Every code and sub-scale of {ty}, in blocks on which no arithmetic rounds.");
        cases.extend((ty.block_len() > 1).then(|| case("exact", why, Source::Big, Tensors::exact)));
        cases
    };
    TensorType::ALL.iter().flat_map(of_type).collect()
}

struct Tensors {
    ty: TensorType,
    writer: RawWriter,
    baseline: Vec<u8>,
}

impl Tensors {
    fn new(ty: TensorType) -> Self {
        let mut baseline = ordinary_blocks(ty, 1, &mut Random::named(ty.name()));
        for field in ty.fields().iter().filter(|field| field.kind.float().is_none()) {
            fill(field, &mut baseline, |_| u64::MAX);
        }
        let mut writer = RawWriter::default();
        writer.key("general.architecture", "ggufcheck".into());
        Self { ty, writer, baseline }
    }

    fn single(mut self) -> Vec<u8> {
        self.ordinary("ordinary", &[self.blocks_for(512), 2]);
        [self.writer.to_bytes(), vec![0; 16 << 10]].concat()
    }

    fn exact(mut self) -> Vec<u8> {
        let plainest = plainest_block(self.ty);
        for field in self.ty.fields().iter().filter(|field| !matches!(field.kind, Kind::Unused)) {
            let blocks = exact::varying(field, &plainest, &mut self.stream(&format!("exact.{}", field.name)));
            self.add(field.name, &[1, blocks.len() / plainest.len()], &blocks);
        }
        self.writer.to_bytes()
    }

    fn small(mut self) -> Vec<u8> {
        let ty = self.ty;
        self.random("random", &[self.blocks_for(4096).min(1024)]);
        self.ordinary("ordinary", &[self.blocks_for(2048).min(512)]);
        if let Some(real) = real_blocks(ty) {
            let shape = [REAL_ROW_LEN / ty.block_len(), real.len() / ty.row_bytes(REAL_ROW_LEN)];
            self.add("real", &shape, &ty.to_standalone(real, REAL_ROW_LEN));
        }
        self.varied("baseline", self.blocks_for(32), |_, _, _| {});
        for field in ty.fields() {
            self.isolate(field);
            self.edges(field);
        }
        self.pairs();
        self.shapes();
        self.writer.to_bytes()
    }

    fn big(mut self) -> Vec<u8> {
        // Past 2^16 in one row and in all, by an odd number of blocks.
        self.random("one-row", &[self.blocks_for(1 << 16) + 3]);
        self.random("many-rows", &[self.blocks_for(256), 259]);
        if let [field] = self.ty.fields()
            && field.bits() == 16
        {
            self.every_value(field);
        }
        self.writer.to_bytes()
    }

    fn isolate(&mut self, field: &Field) {
        let (name, bits) = (field.name, field.bits());
        self.varied(&format!("only.{name}"), self.blocks_for(128).max(4), |_, block, random| {
            fill(field, block, |_| field.kind.float().map_or(random.bits(), |float| floats::ordinary(float, random)));
        });
        let positions: Vec<_> = (0..field.count).flat_map(|item| field.positions(item)).collect();
        let mut clear = self.baseline.clone();
        fill(field, &mut clear, |_| 0);
        self.varied(&format!("bits.{name}"), 2 + positions.len(), |index, block, _| {
            block.copy_from_slice(&clear);
            let set = match index {
                0 => &[][..],
                1 => &positions[..],
                _ => &positions[index - 2..][..1],
            };
            set.iter().for_each(|bit| block[bit / 8] |= 1 << (bit % 8));
        });
        if bits <= WIDEST_EXHAUSTED {
            self.every_value(field);
        }
    }

    fn every_value(&mut self, field: &Field) {
        let ty = self.ty;
        self.varied(&format!("every.{}", field.name), 1 << field.bits(), |index, block, _| {
            if field.kind.float().is_some() {
                count_through_codes(ty, 0, block);
            }
            fill(field, block, |item| (index + item) as u64);
        });
    }

    fn edges(&mut self, field: &Field) {
        if let Some(float) = field.kind.float() {
            for (label, values) in specials(float) {
                let settings: Vec<_> = values.iter().map(|&value| vec![(field, value)]).collect();
                self.with_every_code(&format!("{}.{label}", field.name), &settings);
            }
        } else if let Kind::Integer = field.kind {
            // Around each power of two, of either sign: a detour through a narrower type or a float shows here.
            let around = (0..field.bits()).flat_map(|bit| [(1u64 << bit) - 1, (1 << bit) + 1]);
            let values: Vec<_> = around.flat_map(|value| [value, value.wrapping_neg()]).collect();
            self.varied(&format!("{}.edges", field.name), values.len(), |index, block, _| {
                field.set(block, 0, values[index])
            });
        }
    }

    fn pairs(&mut self) {
        let edges = |field: &'static Field| {
            let groups = specials(field.kind.float()?).into_values();
            // The last of a group is negative if any is.
            let mut values: Vec<_> = groups.flat_map(|group| [group[0], group[group.len() - 1]]).collect();
            values.dedup();
            Some(values.into_iter().map(move |value| (field, value)))
        };
        if let [scales, mins] = &self.ty.fields().iter().filter_map(edges).collect::<Vec<_>>()[..] {
            let settings: Vec<_> =
                scales.clone().flat_map(|scale| mins.clone().map(move |min| vec![scale, min])).collect();
            self.with_every_code("pairs", &settings);
        }
    }

    fn shapes(&mut self) {
        let mut shapes =
            vec![vec![1], vec![3], vec![17], vec![3, 5], vec![2, 3, 2], vec![1, 2, 3, 4], vec![3, 1, 1, 2]];
        if self.ty.block_len() == 1 {
            shapes.extend([15, 16, 31, 33, 67, 1027].map(|length| vec![length]));
        }
        for shape in shapes {
            let ne: Vec<_> = self.ne(&shape).iter().map(u64::to_string).collect();
            self.ordinary(&format!("shape.{}", ne.join("x")), &shape);
        }
        let unpadded = (1..).find(|blocks| (blocks * self.ty.standalone_bytes()).is_multiple_of(32));
        let blocks = unpadded.expect("32 blocks would do");
        self.ordinary("last", &if self.ty.row_header_bytes() == 0 { vec![blocks] } else { vec![1, blocks] });
    }

    /// For each setting of some floats, ordinary blocks enough to meet every code.
    fn with_every_code(&mut self, name: &str, settings: &[Vec<(&Field, u64)>]) {
        let ty = self.ty;
        let each =
            codes(ty).map(|field| (1usize << field.bits()).div_ceil(field.count)).fold(self.blocks_for(32), usize::max);
        self.varied(name, settings.len() * each, |index, block, random| {
            block.copy_from_slice(&ordinary_blocks(ty, 1, random));
            count_through_codes(ty, index, block);
            settings[index / each].iter().for_each(|&(field, value)| fill(field, block, |_| value));
        });
    }

    /// A tensor of blocks that each start as the baseline, one to a row.
    fn varied(&mut self, name: &str, count: usize, mut vary: impl FnMut(usize, &mut [u8], &mut Random)) {
        let (mut blocks, mut random) = (self.baseline.repeat(count), self.stream(name));
        for (index, block) in blocks.chunks_exact_mut(self.ty.standalone_bytes()).enumerate() {
            vary(index, block, &mut random);
        }
        let shape = if self.ty.block_len() == 1 { vec![count] } else { vec![1, count] };
        self.add(name, &shape, &blocks);
    }

    fn random(&mut self, name: &str, shape: &[usize]) {
        let blocks = self.stream(name).bytes(shape.iter().product::<usize>() * self.ty.standalone_bytes());
        self.add(name, shape, &blocks);
    }

    fn ordinary(&mut self, name: &str, shape: &[usize]) {
        self.add(name, shape, &ordinary_blocks(self.ty, shape.iter().product(), &mut self.stream(name)));
    }

    fn add(&mut self, name: &str, shape: &[usize], blocks: &[u8]) {
        let rows = self.ty.to_rows(blocks, shape[0] * self.ty.block_len());
        self.writer.tensor(name, self.ty, &self.ne(shape), &rows).expect("the blocks fill the shape");
    }

    /// A shape counts the first dimension in blocks.
    fn ne(&self, shape: &[usize]) -> Vec<u64> {
        let mut ne: Vec<_> = shape.iter().map(|&length| length as u64).collect();
        ne[0] *= self.ty.block_len() as u64;
        ne
    }

    fn blocks_for(&self, values: usize) -> usize {
        values.div_ceil(self.ty.block_len())
    }

    fn stream(&self, name: &str) -> Random {
        Random::named(&format!("{}/{name}", self.ty))
    }
}

fn codes(ty: TensorType) -> impl Iterator<Item = &'static Field> {
    ty.fields().iter().filter(|field| matches!(field.kind, Kind::Code))
}

/// Makes the codes count upwards, carrying on from the blocks before this one.
fn count_through_codes(ty: TensorType, index: usize, block: &mut [u8]) {
    codes(ty).for_each(|field| fill(field, block, |item| (index * field.count + item) as u64));
}
