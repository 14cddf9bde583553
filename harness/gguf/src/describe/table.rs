//! Codebooks, as formulas see them.

/// A codebook: what each code or index stands for.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// The name that the type's formula uses.
    pub name: &'static str,
    /// Numbers in an entry. They go to adjacent values of a block.
    pub width: usize,
    entries: usize,
    number: fn(usize) -> f32,
}

/// The [`Table`] in `formats/codebooks/NAME.bin`, whose entries are `width` signed bytes.
macro_rules! codebook {
    ($name:literal, $width:literal) => {{
        static BYTES: &[u8] = include_bytes!(concat!("codebooks/", $name, ".bin"));
        Table::new($name, BYTES.len() / $width, $width, |index| BYTES[index].cast_signed().into())
    }};
}

pub(crate) use codebook;

impl Table {
    /// `number` counts through all the entries, one after another.
    pub(crate) const fn new(name: &'static str, entries: usize, width: usize, number: fn(usize) -> f32) -> Self {
        Self { name, width, entries, number }
    }

    /// How many entries there are.
    pub const fn entries(&self) -> usize {
        self.entries
    }

    /// One of the [`width`](Self::width) numbers of an entry.
    pub fn get(&self, entry: usize, position: usize) -> f64 {
        (self.number)(entry * self.width + position).into()
    }
}
