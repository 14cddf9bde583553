//! The floating-point encodings that values and scales are stored in.

/// A floating-point encoding: from the top, an optional sign, an exponent and a mantissa.
#[derive(Debug)]
pub struct Float {
    /// Its usual name, such as `f16`.
    pub name: &'static str,
    /// Whether the top bit is a sign.
    pub signed: bool,
    /// Width of the exponent.
    pub exponent_bits: usize,
    /// Width of the mantissa.
    pub mantissa_bits: usize,
    /// The number that ggml takes these bits for.
    pub value: fn(u64) -> f64,
}

/// The kinds of number that implementations treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum FloatClass {
    Positive,
    Negative,
    Zero,
    Subnormal,
    Infinite,
    Nan,
}

impl Float {
    pub(crate) const F16: Self = Self::signed("f16", 5, 10, |bits| half::f16::from_bits(bits as u16).to_f64());
    pub(crate) const F32: Self = Self::signed("f32", 8, 23, |bits| f32::from_bits(bits as u32).into());

    pub(crate) const fn signed(
        name: &'static str,
        exponent_bits: usize,
        mantissa_bits: usize,
        value: fn(u64) -> f64,
    ) -> Self {
        Self { name, signed: true, exponent_bits, mantissa_bits, value }
    }

    /// Width in storage, which is whole bytes.
    pub const fn bits(&self) -> usize {
        (self.signed as usize + self.exponent_bits + self.mantissa_bits).next_multiple_of(8)
    }

    /// What kind of number these bits are.
    pub fn class(&self, bits: u64) -> FloatClass {
        let value = (self.value)(bits);
        let exponent = (bits >> self.mantissa_bits) & ((1 << self.exponent_bits) - 1);
        match value {
            _ if value.is_nan() => FloatClass::Nan,
            _ if value.is_infinite() => FloatClass::Infinite,
            0.0 => FloatClass::Zero,
            _ if exponent == 0 => FloatClass::Subnormal,
            ..0.0 => FloatClass::Negative,
            _ => FloatClass::Positive,
        }
    }
}
