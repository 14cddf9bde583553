//! Bit patterns worth trying in any floating-point encoding.

use std::collections::BTreeMap;

use gguf_exact::{Float, FloatClass};

use crate::Random;

fn bias(float: &Float) -> u64 {
    (1 << (float.exponent_bits - 1)) - 1
}

fn compose(float: &Float, negative: bool, exponent: u64, mantissa: u64) -> u64 {
    let upper = (u64::from(negative) << float.exponent_bits) | exponent;
    (upper << float.mantissa_bits) | (mantissa & ((1 << float.mantissa_bits) - 1))
}

/// A positive number from 1/64 to 2, on which nothing overflows even in f16.
pub fn ordinary(float: &Float, random: &mut Random) -> u64 {
    compose(float, false, bias(float) - random.bits() % 7, random.bits())
}

/// Two to a small power, or its negative.
pub fn power_of_two(float: &Float, negative: bool, power: i64) -> u64 {
    compose(float, negative, bias(float).wrapping_add_signed(power), 0)
}

/// The edges of the encoding, by what they are.
pub fn specials(float: &Float) -> BTreeMap<&'static str, Vec<u64>> {
    let top = (1 << float.exponent_bits) - 1;
    let mut specials = BTreeMap::<_, Vec<_>>::new();
    for negative in [false, true].into_iter().filter(|&negative| float.signed || !negative) {
        for exponent in [0, 1, bias(float), top - 1, top] {
            for mantissa in [0, 1, (1 << float.mantissa_bits) >> 1, u64::MAX] {
                let bits = compose(float, negative, exponent, mantissa);
                let label = match float.class(bits) {
                    FloatClass::Zero if negative => "negative-zero",
                    FloatClass::Zero => "zero",
                    FloatClass::Subnormal => "subnormal",
                    FloatClass::Infinite => "infinite",
                    FloatClass::Nan => "nan",
                    _ if exponent >= top - 1 => "largest",
                    _ if exponent == 1 => "smallest-normal",
                    FloatClass::Negative => "negative",
                    FloatClass::Positive => "near-one",
                };
                let group = specials.entry(label).or_default();
                if !group.contains(&bits) {
                    group.push(bits);
                }
            }
        }
    }
    specials
}
