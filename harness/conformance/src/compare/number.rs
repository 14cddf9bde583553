//! One value of a dump, and the ways in which two can differ.

use std::fmt;

use gguf_exact::{TensorType, bf16, f16};
use serde::Serialize;

use crate::dump::{Precision, TensorDump};

/// Up to this many units in the last place, a difference is taken to come from rounding.
const ROUNDING_ULPS: u64 = 4;

/// How a dump stores a type's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    /// The size of a value.
    pub bytes: usize,
    /// Whether it is a float, not an integer.
    pub float: bool,
}

/// One value of a dump. It displays as decimal and bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    bits: u64,
    dtype: Dtype,
}

/// How two values differ, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Class {
    /// Both are finite, and not close.
    WrongValue,
    /// Just one is NaN.
    Nan,
    /// One is infinite, and the other is not the same infinity.
    Infinity,
    /// They are a few units in the last place apart.
    Rounding,
    /// They are +0 and -0.
    SignOfZero,
}

impl Dtype {
    /// That of most types.
    pub const F32: Self = Self { bytes: 4, float: true };

    /// That of a type. A type that we do not have is taken to decode to f32.
    pub fn of(ty: Option<TensorType>) -> Self {
        match ty.filter(|ty| !ty.decodes_to_f32()) {
            Some(ty) => Self { bytes: ty.block_bytes(), float: ty.fields()[0].kind.float().is_some() },
            None => Self::F32,
        }
    }

    /// The size of a tensor's values in a dump.
    pub fn dumped_bytes(tensor: &TensorDump) -> u64 {
        tensor.n_values().saturating_mul(Self::of(tensor.known_type()).bytes as u64)
    }

    /// The value in these little-endian bytes.
    pub fn read(self, bytes: &[u8]) -> Number {
        let mut padded = [0; 8];
        padded[..self.bytes].copy_from_slice(bytes);
        Number { bits: u64::from_le_bytes(padded), dtype: self }
    }

    /// Values as the nearest f32s.
    pub fn to_f32(self, values: &[u8]) -> Vec<u8> {
        let narrow = |number: Number| number.float().map_or(number.integer() as f32, |float| float as f32);
        values.chunks_exact(self.bytes).flat_map(|bytes| narrow(self.read(bytes)).to_le_bytes()).collect()
    }

    /// Gives every NaN the same bits, so that values that match have the same digest.
    pub fn canonical(self, values: &[u8]) -> Vec<u8> {
        let mut values = values.to_vec();
        match self {
            Self::F32 => replace(&mut values, |bytes| f32::from_le_bytes(bytes).is_nan(), 0x7FC0_0000u32.to_le_bytes()),
            Self { float: true, .. } => {
                replace(&mut values, |bytes| f64::from_le_bytes(bytes).is_nan(), (0x7FF8u64 << 48).to_le_bytes())
            }
            _ => {}
        }
        values
    }
}

fn replace<const N: usize>(values: &mut [u8], wanted: impl Fn([u8; N]) -> bool, with: [u8; N]) {
    values.as_chunks_mut().0.iter_mut().for_each(|value| *value = if wanted(*value) { with } else { *value });
}

impl Number {
    fn integer(self) -> i64 {
        let unused = 64 - 8 * self.dtype.bytes;
        (self.bits << unused).cast_signed() >> unused
    }

    /// Its value, unless it is an integer.
    pub fn float(self) -> Option<f64> {
        match self.dtype {
            Dtype::F32 => Some(f32::from_bits(self.bits as u32).into()),
            Dtype { float, .. } => float.then(|| f64::from_bits(self.bits)),
        }
    }

    /// How `actual` differs from this value, if it does.
    pub fn classify(self, actual: Self, precision: Precision) -> Option<Class> {
        Some(match self.float().zip(actual.float()) {
            _ if self == actual => return None,
            Some((one, other)) if one.is_nan() && other.is_nan() => return None,
            Some((one, other)) if one.is_nan() || other.is_nan() => Class::Nan,
            Some((one, other)) if one.is_infinite() || other.is_infinite() => Class::Infinity,
            Some((0.0, 0.0)) => Class::SignOfZero,
            Some(_) if self.ulps(actual, precision) <= ROUNDING_ULPS => Class::Rounding,
            _ => Class::WrongValue,
        })
    }

    /// How many floats of this precision apart two values are.
    pub fn ulps(self, other: Self, precision: Precision) -> u64 {
        let rank = |number: Self| {
            let single = f32::from_bits(number.bits as u32);
            let (bits, width) = match precision {
                Precision::F16 if self.dtype == Dtype::F32 => (f16::from_f32(single).to_bits().into(), 16),
                Precision::Bf16 if self.dtype == Dtype::F32 => (bf16::from_f32(single).to_bits().into(), 16),
                _ => (number.bits, 8 * number.dtype.bytes),
            };
            let sign = 1 << (width - 1);
            if bits & sign == 0 { bits.cast_signed() } else { -(bits ^ sign).cast_signed() }
        };
        rank(self).abs_diff(rank(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.float() {
            Some(value) if self.dtype == Dtype::F32 => write!(f, "{:?}", value as f32),
            Some(value) => write!(f, "{value:?}"),
            None => write!(f, "{}", self.integer()),
        }?;
        write!(f, " ({:#0width$x})", self.bits, width = 2 + 2 * self.dtype.bytes)
    }
}

impl Serialize for Number {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::WrongValue => "wrong value",
            Self::Nan => "NaN",
            Self::Infinity => "infinity",
            Self::Rounding => "rounding",
            Self::SignOfZero => "sign of zero",
        })
    }
}
