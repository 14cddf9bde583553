//! The number formats, one to a file. `docs/adding-a-format.md` says how to add one.

mod grid;

/// All that a format's file needs.
mod prelude {
    pub(super) use std::sync::LazyLock;

    pub(super) use crate::decode::lanes::*;
    pub(super) use crate::decode::levels::{Codebook, Levels};
    pub(super) use crate::decode::loops::{by_block, by_block_after_header, by_row};
    pub(super) use crate::decode::two_steps::{Scaled, in_two_steps, scale_rows};
    pub(super) use crate::describe::{BigEndian, Field, Float, Format, Kind, Table, at, codebook, packed, planes};
    pub(super) use crate::encode::batch::Batch;
    pub(super) use crate::encode::lanes::*;
    pub(super) use crate::encode::loops::{by_batch, by_run, by_value};
    pub(super) use crate::encode::nearest::*;
    pub(super) use crate::encode::search::*;
}

use crate::TensorType;

macro_rules! formats {
    ($($name:ident in $module:ident,)*) => {
        $(mod $module;)*

        impl TensorType {
            $(
                #[doc = concat!("The type ", stringify!($name), ".")]
                pub const $name: Self = Self { name: stringify!($name), format: &$module::FORMAT };
            )*

            /// Every type: ggml's, and then those of [forks](Self::fork).
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

formats! {
    F32 in f32,
    F16 in f16,
    BF16 in bf16,
    F64 in f64,
    I8 in i8,
    I16 in i16,
    I32 in i32,
    I64 in i64,
    Q4_0 in q4_0,
    Q4_1 in q4_1,
    Q5_0 in q5_0,
    Q5_1 in q5_1,
    Q8_0 in q8_0,
    Q8_1 in q8_1,
    Q2_K in q2_k,
    Q3_K in q3_k,
    Q4_K in q4_k,
    Q5_K in q5_k,
    Q6_K in q6_k,
    Q8_K in q8_k,
    IQ1_S in iq1_s,
    IQ1_M in iq1_m,
    IQ2_XXS in iq2_xxs,
    IQ2_XS in iq2_xs,
    IQ2_S in iq2_s,
    IQ3_XXS in iq3_xxs,
    IQ3_S in iq3_s,
    IQ4_NL in iq4_nl,
    IQ4_XS in iq4_xs,
    TQ1_0 in tq1_0,
    TQ2_0 in tq2_0,
    MXFP4 in mxfp4,
    NVFP4 in nvfp4,
    Q1_0 in q1_0,
    Q2_0 in q2_0,
    F8_E4M3 in f8_e4m3,
    Q6_0 in q6_0,
    IQ4_K in iq4_k,
    IQ4_KS in iq4_ks,
}
