//! Files on which the spec, ggml and gguf-py disagree. Each line says what the spec makes of it.

use gguf_exact::WarningKind::*;
use gguf_exact::{MAX_DIMS, MAX_NESTING};

use super::*;
use crate::Opening::{self, Opens, Refuses};
use crate::Tier;

const BIG_ENDIAN: Encoding = Encoding { version: 3, big_endian: true };

/// The peculiarities that published models have.
const IN_REAL_MODELS: [&str; 12] = [
    "version-1",
    "big-endian",
    "big-endian-numbers",
    "big-endian-blocks",
    "little-endian-numbers",
    "little-endian-blocks",
    "key-upper-case",
    "key-gguf-version",
    "name-64-bytes",
    "name-200-bytes",
    "shape-5-dimensions",
    "padding-missing",
];

fn disputed(name: &str, opening: Opening, why: &str, bytes: Vec<u8>) -> Case {
    Case {
        tier: Tier::Disputed,
        realistic: IN_REAL_MODELS.contains(&name),
        opening,
        ..Case::new(format!("disputed/{name}"), why, small(bytes))
    }
}

fn like(twin: &'static str, case: Case) -> Case {
    Case { twin: Some(twin), ..case }
}

pub fn cases() -> Vec<Case> {
    [encodings(), keys(), values(), tensors(), layout()].into_iter().flatten().collect()
}

fn encodings() -> Vec<Case> {
    let big_endian = |name, why, writer: RawWriter| disputed(name, Opens(&[BigEndian]), why, writer.to_bytes());
    let swappable = |encoding, blocks| encoded(encoding, |w| swappable_tensors(w, blocks));
    let undefined =
        encoded(BIG_ENDIAN, |w| w.raw_tensor("iq2_xxs", TensorType::IQ2_XXS.id(), &[256], None, vec![0x3C; 66]));
    let little_endian = |name, blocks| {
        let why = "Valid, and the twin of a big-endian case; few readers have all of its types.";
        disputed(name, Opens(&[]), why, swappable(Encoding::default(), blocks).to_bytes())
    };
    let old = encoded(version(1), a_bit_of_everything).to_bytes();
    vec![
        like(
            "accept/everything",
            disputed("version-1", Opens(&[Version1]), "An old version, with 32-bit counts and lengths.", old),
        ),
        like(
            "accept/everything",
            big_endian(
                "big-endian",
                "Valid since version 3; only the version shows it.",
                encoded(BIG_ENDIAN, a_bit_of_everything),
            ),
        ),
        little_endian("little-endian-numbers", false),
        like(
            "disputed/little-endian-numbers",
            big_endian("big-endian-numbers", "Valid; the data is swapped too.", swappable(BIG_ENDIAN, false)),
        ),
        little_endian("little-endian-blocks", true),
        like(
            "disputed/little-endian-blocks",
            big_endian(
                "big-endian-blocks",
                "Valid; only the scales are swapped, which gguf-py's reader leaves to its converter.",
                swappable(BIG_ENDIAN, true),
            ),
        ),
        big_endian("big-endian-undefined-blocks", "Valid, but nobody has defined how IQ2_XXS is swapped.", undefined),
    ]
}

fn keys() -> Vec<Case> {
    let key = |key: &[u8]| file(|w| w.key(key, Value::U32(64)));
    // An alignment of 64 would move this header's data on by 32 bytes, and there are 32 more for it to find.
    let with_nul = [key(&[&b"general.alignment\0"[..], &[b'x'; 32]].concat()), f32_data("more", 8)].concat();
    vec![
        disputed(
            "key-upper-case",
            Opens(&[]),
            "Invalid, but in real files: keys should be lower snake case.",
            key(b"Test.Some-Key"),
        ),
        disputed(
            "key-gguf-version",
            Opens(&[]),
            "Invalid, but in real files: gguf-py uses this name itself.",
            key(b"GGUF.version"),
        ),
        disputed("key-invalid-utf8", Opens(&[InvalidUtf8]), "Invalid: keys are ASCII.", key(b"test.\xFF")),
        disputed("key-empty", Refuses("empty-key"), "Invalid: a key has a name.", key(b"")),
        disputed("key-with-nul", Refuses("nul-in-key"), "Invalid, and to C this key is the alignment.", with_nul),
    ]
}

fn values() -> Vec<Case> {
    let text = |bytes: &[u8]| file(|w| w.key("test.text", Value::String(bytes.into())));
    let level =
        |item_type: ValueType, count: u64| [&(item_type as u32).to_le_bytes()[..], &count.to_le_bytes()].concat();
    let nested = |depth: usize| {
        let bytes = [level(ValueType::Array, 1).repeat(depth - 1), level(ValueType::U8, 1), vec![7]].concat();
        file(|w| w.raw_key("test.nested", ValueType::Array as u32, &bytes))
    };
    let (numbers, strings) = ([1, 2, 3].map(Value::U16), ["a", "bc"].map(Value::from));
    let inner =
        [Array::new(ValueType::U16, &numbers), Array::new(ValueType::I8, &[]), Array::new(ValueType::String, &strings)];
    let mixed = file(|w| w.array("test.nested", ValueType::Array, &inner.map(Value::Array)));
    let bools = file(|w| {
        w.raw_key("test.flags", ValueType::Array as u32, &[level(ValueType::Bool, 3), vec![1, 0, 255]].concat())
    });
    let halves = [&b"whole"[..], b"\xE2\x96"].map(|bytes| Value::String(bytes.into()));
    vec![
        disputed(
            "bool-2",
            Opens(&[OddBool]),
            "Invalid: a bool is 0 or 1.",
            file(|w| w.raw_key("test.flag", ValueType::Bool as u32, &[2])),
        ),
        disputed("bool-255-in-array", Opens(&[OddBool]), "Invalid: a bool is 0 or 1.", bools),
        disputed("text-invalid-utf8", Opens(&[InvalidUtf8]), "Invalid: strings are UTF-8.", text(b"caf\xE9")),
        disputed(
            "text-invalid-utf8-item",
            Opens(&[InvalidUtf8]),
            "Invalid: a token that is half a character.",
            file(|w| w.array("test.tokens", ValueType::String, &halves)),
        ),
        disputed(
            "text-with-nul",
            Opens(&[NulInText]),
            "Valid: strings have a length, not a terminator.",
            text(b"before\0after"),
        ),
        disputed("array-nested", Opens(&[NestedArray]), "Valid; gguf-py's `contents()` flattens it.", mixed),
        disputed(
            "array-nested-64-deep",
            Opens(&[NestedArray]),
            "Valid, and the deepest that we read.",
            nested(MAX_NESTING),
        ),
        disputed(
            "array-nested-65-deep",
            Refuses("nesting-too-deep"),
            "Valid, but a reader needs some limit.",
            nested(MAX_NESTING + 1),
        ),
    ]
}

fn tensors() -> Vec<Case> {
    let named = |name: &[u8]| file(|w| w.f32(name, &[3]));
    let dimensions = |count: usize| file(|w| w.f32("shaped", &[3, 1, 2, 1, 2, 1, 1, 2, 2][..count]));
    let unknown = |name, id: u32, why| {
        like(
            "accept/plain",
            disputed(name, Opens(&[UnknownType]), why, file(|w| w.raw_tensor("unknown", id, &[32], None, vec![1; 40]))),
        )
    };
    vec![
        disputed("name-empty", Opens(&[]), "The spec does not say whether a tensor needs a name.", named(b"")),
        disputed(
            "name-64-bytes",
            Opens(&[LongTensorName]),
            "Valid, but ggml needs a byte for the terminator.",
            named(&[b'n'; 64]),
        ),
        disputed(
            "name-200-bytes",
            Opens(&[LongTensorName]),
            "Invalid, but in published diffusion models.",
            named(&[b'n'; 200]),
        ),
        disputed("name-invalid-utf8", Opens(&[InvalidUtf8]), "Invalid: strings are UTF-8.", named(b"caf\xE9")),
        disputed(
            "name-with-nul",
            Opens(&[NulInText]),
            "Valid: strings have a length, not a terminator.",
            named(b"before\0it"),
        ),
        disputed(
            "shape-none-bf16",
            Opens(&[]),
            "The spec does not forbid a single value of any type.",
            file(|w| w.typed(b"shaped", TensorType::BF16, &[])),
        ),
        disputed(
            "shape-5-dimensions",
            Opens(&[ManyDimensions]),
            "At most 4 for now, says the spec; published diffusion models have 5.",
            dimensions(5),
        ),
        disputed(
            "shape-8-dimensions",
            Opens(&[ManyDimensions]),
            "Past the spec's 4, and the most that we read.",
            dimensions(MAX_DIMS),
        ),
        disputed(
            "shape-9-dimensions",
            Refuses("too-many-dimensions"),
            "Past the spec's 4, and past our limit.",
            dimensions(MAX_DIMS + 1),
        ),
        unknown("type-removed", 4, "Invalid: id 4 was Q4_2. The other tensors can still be read."),
        like(
            "accept/plain",
            disputed(
                "type-of-a-fork",
                Opens(&[ForkType]),
                "Invalid: an id of ik_llama.cpp. The other tensors can still be read.",
                file(|w| w.raw_tensor("unknown", 137, &[256], None, vec![1; 76])),
            ),
        ),
        unknown("type-negative", u32::MAX, "Invalid: read as signed, this id indexes before a table."),
    ]
}

fn layout() -> Vec<Case> {
    let aligned = |alignment| file(|w| w.key(ALIGNMENT, Value::U32(alignment)).f32("one", &[1]));
    let two = |first, second| bare(|w| w.placed("first", first).placed("second", second));
    let mut dirty_header = file(|w| w);
    let end = behind(&dirty_header, "\0after") + 32;
    dirty_header[end..end.next_multiple_of(32)].fill(0xEE);
    let mut dirty_data = file(|w| w);
    *dirty_data.last_mut().expect("the file has bytes") = 0xEE;
    let inside = bare(|w| w.f32("first", &[24]).placed("second", 32));
    let mut cases = Vec::from([1, 2, 4].map(|alignment| {
        disputed(
            &format!("alignment-{alignment}"),
            Opens(&[SmallAlignment, UnalignedData]),
            "Invalid: not a multiple of 8.",
            aligned(alignment),
        )
    }));
    cases.extend([
        Case {
            twin: Some("disputed/alignment-4"),
            own_alignment: Some(24),
            ..disputed(
                "alignment-24",
                Refuses("alignment-value"),
                "Valid, but not a power of two, so readers that pad with a mask misread it.",
                aligned(24),
            )
        },
        disputed("padding-not-zero", Opens(&[NonzeroPadding]), "Invalid: the header's padding is zeros.", dirty_header),
        disputed(
            "padding-not-zero-in-data",
            Opens(&[NonzeroPadding]),
            "Invalid: a tensor's padding is zeros.",
            dirty_data,
        ),
        disputed(
            "padding-missing",
            Opens(&[MissingPadding]),
            "Valid: the file ends with the last value.",
            cut_short(file(|w| w), 4),
        ),
        disputed(
            "padding-missing-after-header",
            Opens(&[UnpaddedHeader]),
            "Invalid, though no data is lost: the only tensor is empty.",
            cut_behind(bare(|w| w.f32("empty", &[0])), "empty", 4 + 8 + 4 + 8),
        ),
        disputed(
            "data-with-gap",
            Opens(&[ScatteredData]),
            "Valid: a reader must follow the offsets, not add up sizes.",
            two(0, 96),
        ),
        disputed(
            "data-out-of-order",
            Opens(&[ScatteredData]),
            "Valid: the data need not be in the table's order.",
            two(32, 0),
        ),
        disputed("data-shared", Refuses("overlap"), "Not forbidden, but so far always a writer's bug.", two(0, 0)),
        disputed(
            "data-inside-another",
            Refuses("overlap"),
            "Not forbidden, but one tensor lies inside another.",
            inside,
        ),
        disputed(
            "offset-unaligned",
            Refuses("unaligned-offset"),
            "Invalid: offsets are multiples of the alignment.",
            two(0, 36),
        ),
    ]);
    cases
}
