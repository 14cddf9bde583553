//! Each kind of fault that dequantizers have shipped, put into every format where it can occur. Each must be graded
//! wrong, and no cause may be named but its own.

use std::sync::Arc;

use gguf_exact::{Field, FloatClass, Kind, Reading, Term, bf16};
use ggufcheck_conformance::compare::Arithmetic;
use ggufcheck_conformance::{Cause, Finding, Grade, TensorType};
use ggufcheck_corpus::values::fill;

use crate::port::{ARITHMETICS, Order, Port, run};

type Decode = Arc<dyn Fn(Port, &[u8]) -> Vec<f32> + Send + Sync>;

struct Fault {
    name: &'static str,
    /// What is true of it. Some faults are two things at once.
    causes: &'static [Cause],
    field: Option<&'static str>,
    decode: Decode,
}

fn fault(
    name: &'static str,
    causes: &'static [Cause],
    decode: impl Fn(Port, &[u8]) -> Vec<f32> + Send + Sync + 'static,
) -> Fault {
    Fault { name, causes, field: None, decode: Arc::new(decode) }
}

fn top_bit(field: &Field) -> u64 {
    1 << (field.bits() - 1)
}

/// Faults that take other bits for a field's items.
fn misreadings(ty: TensorType, field: &'static Field) -> Vec<Fault> {
    const ORDER: &[Cause] = &[Cause::LaneOrder, Cause::Field];
    const FIELD: &[Cause] = &[Cause::Field];
    // Changing a code everywhere is changing its table.
    const VALUE: &[Cause] = &[Cause::Field, Cause::Codebook];
    let is_code = matches!(field.kind, Kind::Code | Kind::Trits | Kind::Index) && field.count > 2;
    let (is_sub, is_split) = (matches!(field.kind, Kind::SubScale | Kind::SubMin), field.pieces().count() == 2);
    let (float, count, top) = (field.kind.float(), field.count, top_bit(field));
    type Misread = Box<dyn Fn(&[u8], usize) -> u64 + Send + Sync>;
    let all: [(_, _, bool, Misread); 10] = [
        (
            "codes taken as neighbours",
            ORDER,
            is_code,
            Box::new(move |it, at| field.get(it, at / 2 + at % 2 * count / 2)),
        ),
        ("codes from the wrong half", ORDER, is_code, Box::new(move |it, at| field.get(it, (at + count / 2) % count))),
        (
            "the last loses its top bit",
            FIELD,
            is_sub,
            Box::new(move |it, at| field.get(it, at) & !(top * u64::from(at == count - 1))),
        ),
        ("odd ones reuse the one before", FIELD, is_sub, Box::new(move |it, at| field.get(it, at & !1))),
        (
            "high bits from the wrong plane",
            FIELD,
            is_split && float.is_none(),
            Box::new(move |it, at| (field.get(it, at) & !top) | (field.get(it, (at + count / 8) % count) & top)),
        ),
        (
            "a clear high bit adds one",
            VALUE,
            is_split && float.is_none(),
            Box::new(move |it, at| field.get(it, at) + u64::from(field.get(it, at) & top == 0)),
        ),
        (
            "read two bytes early",
            FIELD,
            field.bytes().start >= 2,
            Box::new(move |it, at| field.get(&[&[0, 0], it].concat(), at)),
        ),
        (
            "a subnormal is flushed",
            FIELD,
            float.is_some_and(|it| it.name == "f16"),
            Box::new(move |it, at| match field.get(it, at) {
                bits if float.is_some_and(|float| float.class(bits) == FloatClass::Subnormal) => bits & top,
                bits => bits,
            }),
        ),
        (
            "the sign is dropped",
            FIELD,
            float.is_some_and(|it| it.signed),
            Box::new(move |it, at| field.get(it, at) & !top),
        ),
        (
            "one value is another",
            VALUE,
            matches!(field.kind, Kind::Index | Kind::Signs | Kind::Code),
            Box::new(move |it, at| field.get(it, at) ^ u64::from(field.get(it, at) == top * 2 / 3)),
        ),
    ];
    let planted = |(name, causes, _, misread): (_, _, _, Misread)| {
        let decode = move |port: Port, blocks: &[u8]| {
            let mut changed = blocks.to_vec();
            for (to, from) in changed.chunks_mut(ty.standalone_bytes()).zip(blocks.chunks(ty.standalone_bytes())) {
                fill(field, to, |item| misread(from, item));
            }
            port.decode(ty, &changed)
        };
        Fault { field: Some(field.name), ..fault(name, causes, decode) }
    };
    all.into_iter().filter(|(_, _, applies, _)| *applies).map(planted).collect()
}

/// Faults that take a term's bits for another number.
fn misinterpretations(ty: TensorType, term: &'static Term) -> Option<Fault> {
    let field = term.field()?;
    type Misreading = fn(f64, u64, usize) -> f64;
    let (name, causes, change): (_, &[_], Misreading) = match term.reading() {
        Reading::Signed => ("signed read as unsigned", &[Cause::Field], |_, bits, _| bits as f64),
        Reading::Float(float) if float.name == "f16" => {
            ("f16 read as bf16", &[Cause::Field, Cause::TypeId], |_, bits, _| bf16::from_bits(bits as u16).into())
        }
        Reading::Codebook(table) if table.width == 1 => {
            ("an entry is off by one", &[Cause::Codebook], |it, bits, _| it + f64::from(bits == 15))
        }
        Reading::Codebook(_) => ("an entry is off by one", &[Cause::Codebook], |it, bits, lane| {
            it + f64::from(bits == 201 && lane % 4 == 2)
        }),
        _ => return None,
    };
    let read = move |it: &Term, block: &[u8], lane| match it.value(block, lane) {
        value if std::ptr::eq(it, term) => change(value, field.get(block, ty.item_of(field, lane)), lane),
        value => value,
    };
    Some(Fault {
        field: Some(field.name),
        ..fault(name, causes, move |port, blocks| port.decode_with(ty, blocks, read))
    })
}

fn of_blocks(ty: TensorType) -> Vec<Fault> {
    let (size, len) = (ty.standalone_bytes(), ty.block_len());
    let padded = |mut bytes: Vec<u8>, len| {
        bytes.resize(len, 0);
        bytes
    };
    vec![
        fault("only the first block is decoded", &[Cause::Incomplete], move |port, it| {
            port.decode(ty, &it[..size].repeat(it.len() / size))
        }),
        fault("all are written to the first place", &[Cause::Incomplete], move |port, it| {
            let mut values = port.decode(ty, &it[it.len() - size..]);
            values.resize(it.len() / size * len, 0.0);
            values
        }),
        fault("the last block is left out", &[Cause::Incomplete], move |port, it| {
            [port.decode(ty, &it[..it.len() - size]), vec![0.0; len]].concat()
        }),
        fault("blocks are four bytes longer", &[Cause::BlockSize], move |port, it| {
            port.decode(
                ty,
                &padded(it.chunks(size + 4).flat_map(|block| block.iter().take(size)).copied().collect(), it.len()),
            )
        }),
        fault("the data starts two bytes late", &[Cause::ShiftedData], move |port, it| {
            port.decode(ty, &padded(it[2.min(it.len())..].into(), it.len()))
        }),
    ]
}

fn faults(ty: TensorType) -> Vec<Fault> {
    let fields = ty.fields().iter().filter(|field| !matches!(field.kind, Kind::Unused));
    let terms = ty.expression().terms().into_iter().filter_map(|term| misinterpretations(ty, term));
    fields.flat_map(|field| misreadings(ty, field)).chain(terms).chain(of_blocks(ty)).collect()
}

fn finding(ty: TensorType, fault: &Fault, arithmetic: Arithmetic) -> Finding {
    let needs_all = fault.name.contains("subnormal") || ty.block_len() == 1;
    let (folders, decode) =
        (if needs_all { ["single/", "values/"] } else { ["single/", "exact/"] }, fault.decode.clone());
    let report = run(&[ty], &folders, move |_, blocks| decode(Port(arithmetic, Order::AsWritten), blocks));
    report.findings().first().unwrap_or_else(|| panic!("{ty}: {} is missed", fault.name)).clone()
}

/// Gives how many faults there were, and how many of them got a cause.
fn plant(types: &[TensorType], arithmetics: &[Arithmetic]) -> (usize, usize) {
    let planted: Vec<_> = types.iter().flat_map(|&ty| faults(ty).into_iter().map(move |fault| (ty, fault))).collect();
    let diagnose = |(ty, fault): &(TensorType, Fault), arithmetic| {
        let found = finding(*ty, fault, arithmetic);
        let is_true =
            fault.causes.contains(&found.cause) && found.fields.iter().all(|&field| Some(field) == fault.field);
        let harm = if *ty == TensorType::Q8_K { Grade::Edge } else { Grade::Wrong };
        let is_fair = found.grade == harm && (is_true || found.cause == Cause::Unknown);
        let story =
            format!("{ty} in {arithmetic}, {} ({:?}): {} {}", fault.name, fault.field, found.grade, found.title);
        (is_fair, found.cause != Cause::Unknown, story)
    };
    let all: Vec<_> =
        planted.iter().flat_map(|it| arithmetics.iter().map(|&arithmetic| diagnose(it, arithmetic))).collect();
    all.iter().filter(|(_, is_named, _)| !is_named).for_each(|(.., story)| println!("no cause: {story}"));
    let named = all.iter().filter(|(_, is_named, _)| *is_named).count();
    println!("{named} of {} planted faults get a cause", all.len());
    let unfair: Vec<_> = all.iter().filter(|(is_fair, ..)| !is_fair).map(|(.., story)| &**story).collect();
    assert!(unfair.is_empty(), "{}", unfair.join("\n"));
    (all.len(), named)
}

#[test]
fn faults_in_some_types_are_wrong_and_named() {
    let (all, named) =
        plant(&[TensorType::Q5_1, TensorType::Q8_0, TensorType::IQ4_NL], &[Arithmetic::F32, Arithmetic::Bf16]);
    assert!(5 * named >= 4 * all && all > 50, "{named} of {all}");
}

#[test]
#[ignore = "takes minutes"]
fn faults_in_every_type_and_arithmetic_are_wrong_and_named() {
    let (all, named) =
        plant(&TensorType::ALL.iter().copied().filter(|ty| ty.decodes_to_f32()).collect::<Vec<_>>(), &ARITHMETICS);
    assert!(5 * named >= 4 * all);
}

#[test]
fn values_that_are_lost_for_their_size_are_not_called_unwritten() {
    for ty in [TensorType::F8_E4M3, TensorType::F16] {
        for (lost, blank) in [(400.0..f32::MAX, f32::NAN), (0.0..0.02, 0.0), (1.0..1.1, 0.0)] {
            let lose = move |value: f32| if lost.contains(&value.abs()) { blank } else { value };
            let sized =
                fault("some sizes are lost", &[], move |port, it| port.decode(ty, it).into_iter().map(&lose).collect());
            let found = finding(ty, &sized, Arithmetic::F32);
            assert_ne!(found.cause, Cause::Incomplete, "{}", found.title);
        }
        let tail = of_blocks(ty).into_iter().find(|fault| fault.name == "the last block is left out").unwrap();
        assert_eq!(finding(ty, &tail, Arithmetic::F32).cause, Cause::Incomplete);
    }
}

#[test]
fn a_finding_says_what_is_misread_and_shows_a_block() {
    let title = |ty: TensorType, name: &str| {
        finding(ty, faults(ty).iter().find(|fault| fault.name == name).unwrap(), Arithmetic::F32)
    };
    let reused = title(TensorType::Q4_K, "odd ones reuse the one before");
    assert!(
        reused.title.ends_with("1 from 0, 3 from 2, 5 from 4, 7 from 6; only sub-blocks 1, 3, 5 and 7"),
        "{reused:?}"
    );
    assert!(["lane 32", "sc[1] = ", "block = "].iter().all(|part| reused.example.contains(part)), "{reused:?}");
    let lanes: Vec<_> = reused.map.unwrap().lanes.iter().map(|(grade, ..)| *grade).collect();
    assert_eq!((lanes.len(), lanes[31], lanes[32]), (256, Grade::Exact, Grade::Wrong));
    assert_eq!(title(TensorType::IQ4_NL, "an entry is off by one").title, "IQ4_NL: kvalues_iq4nl[15] is 114, not 113");
    assert!(title(TensorType::MXFP4, "codes taken as neighbours").title.contains("hold the values of 0 16 1 17 2 18"));
    assert!(
        title(TensorType::Q4_0, "a subnormal is flushed")
            .title
            .starts_with("Q4_0: `d` is taken for zero when subnormal")
    );
}

#[test]
fn what_no_experiment_explains_is_unknown_with_its_evidence() {
    let exact = Port(Arithmetic::F32, Order::AsWritten);
    let found = |change: fn(f32) -> f32| {
        let decode = move |ty, blocks: &[u8]| exact.decode(ty, blocks).into_iter().map(change).collect();
        let finding = run(&[TensorType::MXFP4], &["single/", "values/", "exact/"], decode).findings()[0].clone();
        (finding.cause, finding.title)
    };
    assert_eq!(found(|_| 0.0).0, Cause::Unknown);
    let zeros = run(&[TensorType::Q8_0], &["single/", "values/"], |_, _| vec![0.0; 32]);
    assert_eq!(zeros.findings()[0].cause, Cause::Unknown);
    assert_eq!(found(|_| 42.0), (Cause::Unknown, "MXFP4: wrong values; all of them are 42".into()));
    assert_eq!(
        found(|value| value * 3.0),
        (Cause::Unknown, "MXFP4: wrong values; each is 3 times the right one".into())
    );
    let as_other = move |_, blocks: &[u8]| exact.decode(TensorType::IQ4_NL, blocks);
    assert_eq!(run(&[TensorType::Q4_0], &["single/", "values/"], as_other).findings()[0].cause, Cause::TypeId);
}
