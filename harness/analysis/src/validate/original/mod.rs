//! Is a quant true to its source?

mod blocks;

use std::ops::Range;

use gguf_exact::{Model, Tensor, TensorType};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use self::blocks::{Comparison, Outliers};
use super::loader::in_layer;
use super::{check_layout, had_imatrix, unit};
use crate::diff::comparable;
use crate::open::path_of;
use crate::recipe::Recipe;
use crate::source::Source;
use crate::text::type_name;
use crate::weights::Catalog;
use crate::work::Work;
use crate::{Error, Imatrix, Problem, Result, Severity, Text, View, Weights, plural, significant};

/// How many times ggml's error a whole tensor may have.
const TENSOR_LIMIT: f64 = 2.0;
/// How many times are odd, since other right quantizers stay below that.
const ODD_TENSOR: f64 = 1.4;
/// So few blocks that are not ggml's are no sign of another build of it.
const HANDFUL: u64 = 8;

/// How a model stands to its original.
#[derive(Clone, Debug, Serialize)]
pub struct Fidelity {
    /// The path of the original, escaped.
    pub file: String,
    /// Each tensor of the model, in file order.
    pub tensors: Vec<TensorFidelity>,
}

/// How a tensor stands to its original.
#[derive(Clone, Debug, Serialize)]
pub struct TensorFidelity {
    /// Its name, escaped.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: String,
    /// The verdict.
    pub grade: Grade,
    /// What that rests on, unless the blocks could not be compared.
    #[serde(flatten)]
    pub figures: Option<Figures>,
}

/// Whether a tensor is true to its original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Grade {
    /// It holds the very bytes that ggml makes of the original.
    Exact,
    /// It holds other bytes, which some quantizer may have made of the original.
    Close,
    /// It is too far from the original.
    Wrong,
    /// One of the problems says why nothing is known.
    NotCompared,
}

/// A tensor beside ggml's quantization of its original.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Figures {
    /// Whether that quantization used the imatrix.
    pub with_imatrix: bool,
    /// How many blocks it has. In a plain type each value is a block.
    pub blocks: u64,
    /// Those whose bytes are not ggml's.
    pub blocks_differing: u64,
    /// The first of them.
    pub first_differing: Option<u64>,
    /// The RMS difference from the original, over the original's RMS.
    pub error: f64,
    /// The same for ggml's quantization.
    pub ggml_error: f64,
    /// Of the blocks that differ, the most times that one has the usual error.
    pub worst_block: Option<f64>,
}

struct Checked<'a> {
    tensor: Tensor<'a>,
    figures: Option<Figures>,
    problem: Option<Problem>,
}

/// Compares each tensor. `is_whole` is false if some of the model's table is lost.
pub(super) fn compare(
    [model, original]: [&Model; 2],
    imatrix: Option<&Imatrix>,
    is_whole: bool,
    work: &Work,
) -> Result<(Fidelity, Vec<Problem>)> {
    check_layout(original).map_err(of_the_original)?;
    imatrix.iter().try_for_each(|imatrix| imatrix.check(original.tensors()))?;
    let [quants, originals] = [model, original].map(|model| Catalog::new(model, View::Weights));
    let check = |quant: &Weights<'_>| check_tensor(quant, originals.get(quant.tensor.name()), imatrix, work);
    let all = quants.iter().collect_vec();
    let results = all.par_iter().map(check).collect::<Result<Vec<_>>>()?;
    let checked =
        all.iter().zip(results).map(|(quant, (figures, problem))| Checked { tensor: quant.tensor, figures, problem });
    let mut checked = checked.collect_vec();
    if imatrix.is_some() || !had_imatrix(model) {
        find_strangers(&mut checked);
    }

    let lost = originals.iter().filter(|one| is_whole && quants.get(one.tensor.name()).is_none()).map(|lost| {
        let name = Text::new(lost.tensor.name()).to_string();
        let what = format!("tensor \"{name}\": it is missing, though the original has it");
        Problem {
            tensor: Some(name),
            ..Problem::new(Severity::Error, "missing-from-original", Some(path_of(model)), what)
        }
    });
    let problems = checked.iter().filter_map(|one| one.problem.clone()).chain(lost).collect();
    let fidelity = |Checked { tensor, figures, problem }: Checked| {
        let grade = match (figures, problem) {
            (_, Some(Problem { severity: Severity::Error, .. })) => Grade::Wrong,
            (None, _) => Grade::NotCompared,
            (Some(Figures { blocks_differing: 0, .. }), _) => Grade::Exact,
            _ => Grade::Close,
        };
        TensorFidelity { name: Text::new(tensor.name()).to_string(), ty: type_name(tensor), grade, figures }
    };
    let tensors = checked.into_iter().map(fidelity).collect();
    Ok((Fidelity { file: Text::path(path_of(original)).to_string(), tensors }, first_few(problems)))
}

/// A bad original says nothing against the quant.
fn of_the_original(error: Error) -> Error {
    Error::Request(format!("cannot use the original: {error}"))
}

/// The first few problems of each kind and file. The last of them counts the rest.
fn first_few(problems: Vec<Problem>) -> Vec<Problem> {
    const FEW: usize = 5;
    let alike =
        problems.into_iter().enumerate().into_group_map_by(|(_, problem)| (problem.kind.clone(), problem.file.clone()));
    let few = alike.into_values().flat_map(|mut alike| {
        if let more @ 1.. = alike.len().saturating_sub(FEW) {
            alike.truncate(FEW);
            alike[FEW - 1].1.message += &format!(" (and {})", plural(more, "more tensor"));
        }
        alike
    });
    few.sorted_by_key(|(index, _)| *index).map(|(_, problem)| problem).collect()
}

fn check_tensor(
    weights: &Weights,
    original: Option<Weights>,
    imatrix: Option<&Imatrix>,
    work: &Work,
) -> Result<(Option<Figures>, Option<Problem>)> {
    let note = |severity, kind, what: &str| Ok((None, Some(Problem::in_tensor(severity, kind, weights.tensor, what))));
    let Some(original) = original else {
        return note(Severity::Error, "unlike-original", "the original has no such tensor");
    };
    original.source().map_err(of_the_original)?;
    if weights.source().is_err() {
        return Ok((None, None));
    }
    let [original, quant] = match comparable(Some(&original), Some(weights)) {
        Ok(pair) => pair,
        Err(why) => return note(Severity::Error, "unlike-original", &format!("in the original and here, {why}")),
    };
    let importance = imatrix.map_or(Ok(None), |imatrix| imatrix.of(quant.tensor))?;
    let recipes = [None, importance].map(|importance| Recipe::new(&original, &quant, importance));
    let [Some(plain), Some(weighted)] = recipes else {
        return note(
            Severity::Warning,
            "not-compared",
            &format!("ggml does not make {} from {}", quant.ty, original.ty),
        );
    };
    // A folder may hold quants with and without the imatrix.
    let start = 0..quant.len().min(4096u64.next_multiple_of(weighted.unit()));
    let precision = precision(original.ty).max(if plain.is_copy() {
        0.0
    } else {
        precision(quant.ty) * f64::from(quant.ty.block_len() == 1)
    });
    let compare = |recipe, values: Range<u64>| Comparison::of(&quant, recipe, precision, values);
    let differing = |recipe| compare(recipe, start.clone()).map_or(u64::MAX, |found| found.differing.count);
    let is_plain = weighted.importance.is_none() || differing(&plain) < differing(&weighted).div_ceil(2);
    let recipe = if is_plain { &plain } else { &weighted };

    let share = |values| Ok(compare(recipe, values).ok());
    let merge = |first: Option<Comparison>, second: Option<_>| Some(first?.merge(second?));
    let Some(found) = work.fold_in(recipe.unit(), 0..quant.len(), &share, &merge)? else {
        return note(Severity::Warning, "not-compared", "its original is too large for this type, or is not finite");
    };
    let [size, error, ggml_error] = found.squares;
    let relative = |squares: f64| if squares == 0.0 { 0.0 } else { (squares / size).sqrt() };
    let figures = Figures {
        with_imatrix: !is_plain,
        blocks: quant.block_of(quant.len()),
        blocks_differing: found.differing.count,
        first_differing: found.first_differing,
        error: relative(error),
        ggml_error: relative(ggml_error),
        worst_block: found.differing.worst.first().map(|worst| worst.1),
    };
    Ok((Some(figures), judge(&quant, figures, &found, precision)))
}

/// The error of storing a value in a type, as a part of the largest in its block.
fn precision(ty: TensorType) -> f64 {
    match ty.fields()[0].kind {
        gguf_exact::Kind::Value(float) => 0.5f64.powi(float.mantissa_bits as i32 + 1),
        gguf_exact::Kind::Integer => 0.0,
        _ => 0.5f64.powf(ty.bits_per_weight()),
    }
}

fn judge(quant: &Source, figures: Figures, found: &Comparison, precision: f64) -> Option<Problem> {
    figures.first_differing?;
    let is_mostly_exact = 2 * figures.blocks_differing <= figures.blocks;
    let outliers = match is_mostly_exact && (!figures.with_imatrix || figures.blocks_differing <= HANDFUL) {
        true => &found.odd,
        false if quant.ty.uses_importance() => &found.absurd,
        false => &found.far,
    };
    let is_far = 2 * found.worse > figures.blocks && figures.error > TENSOR_LIMIT * figures.ggml_error.max(precision);
    // Integers and F64 are copied, and their errors are lost in an f32.
    if is_far || !quant.ty.decodes_to_f32() {
        let [error, usual] = [figures.error, figures.ggml_error].map(significant);
        let what = format!(
            "{} of {} differ, and its error is {error} where ggml's is {usual}, so it was not made from this original",
            figures.blocks_differing,
            plural(figures.blocks, unit(quant))
        );
        return Some(Problem::in_tensor(Severity::Error, "unlike-original", quant.tensor, what));
    }
    let doubt = "; an imatrix can do that, and giving it would tell";
    let error = name_blocks(Severity::Error, "bad-block", quant, outliers, "");
    let worse = (figures.error > ODD_TENSOR * figures.ggml_error.max(precision)).then(|| {
        let [error, usual] = [figures.error, figures.ggml_error].map(significant);
        let what = format!("its error is {error} where ggml's is {usual}: a poor quantizer, or other weights");
        Problem::in_tensor(Severity::Warning, "odd-tensor", quant.tensor, what)
    });
    error.or_else(|| name_blocks(Severity::Warning, "odd-block", quant, &found.far, doubt)).or(worse)
}

fn name_blocks(severity: Severity, kind: &str, quant: &Source, outliers: &Outliers, meaning: &str) -> Option<Problem> {
    let (count, (&(block, excess), others)) = (outliers.count, outliers.worst.split_first()?);
    let mut what = format!("its error against the original is {} times the usual", significant(excess));
    if count > 1 {
        let places = others.iter().map(|&(block, _)| format!("{block} at byte {}", quant.offset_of(block))).join(", ");
        let more = if count - 1 > others.len() as u64 { ", ..." } else { "" };
        what +=
            &format!(", and far off too in {}: {places}{more}", plural(count - 1, &format!("more {}", unit(quant))));
    }
    Some(Problem { count, ..Problem::in_data(severity, kind, quant, quant.offset_of(block), &(what + meaning)) })
}

/// Where many of the layers' tensors of a type are ggml's own, one that has next to none of its blocks and is worse
/// was made from other weights, however near.
fn find_strangers(checked: &mut [Checked]) {
    let share = |figures: Figures| figures.blocks_differing as f64 / figures.blocks.max(1) as f64;
    let in_layers = checked.iter_mut().filter(|one| in_layer(one.tensor.name()).is_some());
    let in_layers = in_layers.filter_map(|one| Some((one.figures?, one)));
    for alike in
        in_layers.into_group_map_by(|(figures, one)| (one.tensor.type_id(), figures.with_imatrix)).into_values()
    {
        let (own, all) = (alike.iter().filter(|(figures, _)| share(*figures) < 0.5).count(), alike.len());
        for (figures, one) in alike.into_iter().filter(|_| 4 * own >= all) {
            if one.problem.as_ref().is_none_or(|problem| problem.severity == Severity::Warning)
                && share(figures) > 0.9
                && figures.error > figures.ggml_error
                && figures.ggml_error > 0.0
            {
                let what = format!(
                    "{} of {} blocks are not ggml's quantization of the original, though those of {} of its type are, \
                     so it was made from other weights or in another way",
                    figures.blocks_differing,
                    figures.blocks,
                    plural(own, "tensor")
                );
                one.problem = Some(Problem::in_tensor(Severity::Error, "unlike-original", one.tensor, what));
            }
        }
    }
}
