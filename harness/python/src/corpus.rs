//! A Python function as a subject of the conformance suite.

use std::sync::mpsc;

use anstream::StripStream;
use gguf_exact::TensorType;
use ggufcheck_conformance::dump::Precision;
use ggufcheck_conformance::report::Report;
use ggufcheck_conformance::{Dequantizer, Subject, Suite};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::pool::beside;

/// Runs the trials of some types' values: one, or all. The trials of files would only test our own reader.
fn run(subject: impl Subject + 'static, type_ids: &[u32], trial: Option<&str>) -> PyResult<Report> {
    let suite = Suite::of(subject).with_cases(|case| case.ty.is_some_and(|ty| type_ids.contains(&ty.id())));
    let report = suite.run(trial.unwrap_or_default(), |_, _| ());
    let mut report = report.map_err(|error| PyRuntimeError::new_err(format!("{error:#}")))?;
    report.outcomes.retain(|outcome| !outcome.is_file() && trial.is_none_or(|trial| trial == outcome.trial));
    Ok(report)
}

#[pyfunction]
pub fn trials(py: Python, type_ids: Vec<u32>) -> PyResult<Vec<(String, Option<&'static str>)>> {
    // Only the names are wanted, and a subject that gives no values is the quickest to judge.
    let subject = Dequantizer::new("", |_, _| Some(Vec::new()));
    let report = py.detach(|| beside(|| run(subject, &type_ids, None), || Ok(())))??;
    Ok(report.outcomes.into_iter().map(|outcome| (outcome.trial, outcome.ty.map(TensorType::name))).collect())
}

#[pyfunction]
pub fn run_corpus(
    py: Python,
    name: &str,
    function: Py<PyAny>,
    type_ids: Vec<u32>,
    precision: &str,
    trial: Option<&str>,
) -> PyResult<(bool, String)> {
    let precision: Precision = serde_json::from_value(precision.into())
        .map_err(|error| PyValueError::new_err(format!("precision: {error}")))?;
    // The suite's threads send their blocks here, so the function need not be safe to call from other threads.
    let (ask, questions) = mpsc::channel();
    let subject = Dequantizer::new(name, move |ty, blocks: &[u8]| {
        let (reply, answer) = mpsc::channel();
        ask.send((ty, blocks.to_vec(), reply)).ok()?;
        answer.recv().ok()?
    });
    let mut supports_any = false;
    let mut call = |py: Python, ty: TensorType, blocks| -> PyResult<Option<Vec<f32>>> {
        let values = function.bind(py).call1((PyArray1::from_vec(py, blocks), ty.id()))?;
        supports_any |= !values.is_none();
        Ok(values.extract::<Option<PyReadonlyArray1<f32>>>()?.map(|values| values.as_array().to_vec()))
    };
    let serve = || {
        // The subject also probes types that were not named. Dropping such a question answers it with `None`.
        questions.into_iter().filter(|(ty, ..)| type_ids.contains(&ty.id())).try_for_each(|(ty, blocks, reply)| {
            Python::attach(|py| call(py, ty, blocks)).map(|values| drop(reply.send(values)))
        })
    };
    let report = py.detach(|| beside(|| run(subject.with_precision(precision), &type_ids, trial), serve))?;
    let report = match report {
        Err(error) if !supports_any => {
            return Ok((false, format!("FAILED, because nothing was compared: {}", error.value(py))));
        }
        report => report?,
    };
    let mut text = StripStream::new(Vec::new());
    report.write_text(&mut text)?;
    Ok((report.passed(), String::from_utf8_lossy(&text.into_inner()).into_owned()))
}
