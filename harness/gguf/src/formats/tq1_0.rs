//! TQ1_0: ternary values, five to a byte, with one scale.
//!
//! A byte is a fraction of 256 whose base-3 digits are the codes. The first 32 bytes give 32 values for each of
//! five digits, the next 16 give 16 for each of five, and the last 4 give 4 for each of four.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 34,
    block_len: 256,
    block_bytes: 54,
    fields: &[
        Field::new("qs", Kind::Trits, 48).with("qs", 8, packed(0)).feeding(|lane| match lane {
            ..160 => Some((lane % 32, lane / 32)),
            160..240 => Some((32 + lane % 16, (lane - 160) / 16)),
            _ => None,
        }),
        Field::new("qh", Kind::Trits, 4)
            .with("qh", 8, packed(48))
            .feeding(|lane| Some((lane % 4, lane.checked_sub(240)? / 4))),
        Field::scale(52),
    ],
    formula: "(trit(qs) + trit(qh) - 1) * d",
    big_endian: BigEndian::WideItems,
    decoder: in_two_steps!(unpack, decode),
    encoder: by_run!(round),
    ..Format::DEFAULT
};

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 54]) -> [[u8; 64]; 5] {
    let tail = load::<S, u8x16<S>>(simd, block, 32).combine(load::<S, u8x16<S>>(simd, block, 38));
    // Less 128, since SSE and AVX2 compare only signed bytes. Tripling keeps that offset.
    let mut fractions: i8x64<S> = (load::<S, u8x32<S>>(simd, block, 0).combine(tail) ^ 0x80).bitcast();
    let mut digits = [[0u8; 64]; 5];
    for digit in &mut digits {
        let (minus, zero, plus) = (u8x64::splat(simd, 255), u8x64::splat(simd, 0), u8x64::splat(simd, 1));
        *digit = *fractions.simd_gt(42).select(plus, fractions.simd_gt(-43).select(zero, minus));
        fractions = fractions + fractions + fractions;
    }
    digits
}

#[inline(always)]
fn decode<S: Simd>(simd: S, digits: &[[u8; 64]; 5], block: &[u8; 54], out: &mut [Row; 16]) {
    // `unpack`'s last load ends where the block does, which puts `qh` at lane 58.
    const QH: usize = 58;
    let d = half(simd, block, 52);
    for (n, digit) in digits.iter().enumerate() {
        scale_bytes(digit, 0, d, &mut out[2 * n..][..2]);
        scale_bytes(digit, 32, d, &mut out[10 + n..][..1]);
    }
    let last = u32x4::from_fn(simd, |n| read(&digits[n], QH));
    out[15] = *(floats(last.bitcast()) * d);
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 16>, out: &mut [[u8; 54]; LANES]) {
    let rule = Symmetric::new(run, 1.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        for (part, (first_row, step)) in [(0, 2), (1, 2), (10, 1)].into_iter().enumerate() {
            let mut number = Ints::splat(run.simd, 0);
            for digit in 0..5 {
                number = number * 3 + rule.levels(run, block, first_row + step * digit);
            }
            write(out, 16 * part, *fractions(number + 121));
        }
        let weighted = rule.levels(run, block, 15) * Ints::from_fn(run.simd, |lane| 3i32.pow(4 - lane as u32 / 4));
        let pairs = weighted + weighted.rotate_elements_left::<8>();
        write(out, 48, read::<u32>(&*fractions(pairs + pairs.rotate_elements_left::<4>() + 120), 0));
        write(out, 52, rule.d[block]);
    }
}

/// `number / 243` in 256ths, rounded up.
#[inline(always)]
fn fractions<S: Simd>(number: Ints<S>) -> u8x16<S> {
    low_bytes((number.to_float::<Floats<S>>() * (256.0 / 243.0) + 242.5 / 243.0).to_int())
}
