//! A Python function as a subject of the conformance suite.

use std::sync::mpsc;

use ggufcheck_conformance::{Dequantizer, Multiplier, Precision, Quantizer, Suite, Task, TensorType};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::pool::beside;

/// A type, the values in a row, and the inputs of a worker's request. The answer is bytes too.
type Question = (TensorType, usize, Vec<u8>, Option<Vec<u8>>);

fn failed(error: ggufcheck_conformance::Error) -> PyErr {
    PyRuntimeError::new_err(format!("{error:#}"))
}

/// The cases of one task and some types, for whatever answers the questions.
fn suite(
    task: &str,
    name: &str,
    types: &[u32],
    precision: Precision,
    ask: impl Fn(Question) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> PyResult<Suite> {
    let task: Task = task.parse().map_err(|_| PyValueError::new_err(format!("there is no task {task:?}")))?;
    let bytes = |floats: &[f32]| bytemuck::cast_slice(floats).to_vec();
    let floats = |bytes: Vec<u8>| bytemuck::pod_collect_to_vec(&bytes);
    let suite = match task {
        Task::Quantize => Suite::of(Quantizer::new(name, move |ty, columns, values, importance| {
            ask((ty, columns, bytes(values), importance.map(bytes)))
        })),
        Task::Matmul => Suite::of(Multiplier::new(name, move |ty, columns, weights, inputs| {
            ask((ty, columns, weights.into(), Some(bytes(inputs)))).map(floats)
        })),
        _ => {
            let function =
                move |ty: TensorType, blocks: &[u8]| ask((ty, ty.block_len(), blocks.into(), None)).map(floats);
            Suite::of(Dequantizer::new(name, function).with_precision(precision))
        }
    };
    Ok(suite.with_cases(|case| case.task == task && case.ty.is_some_and(|ty| types.contains(&ty.id()))))
}

fn known(types: &[u32]) -> impl Iterator<Item = TensorType> {
    types.iter().copied().filter_map(TensorType::from_id)
}

#[pyfunction]
pub fn trials(
    py: Python,
    task: &str,
    types: Vec<u32>,
    required: Vec<u32>,
) -> PyResult<Vec<(String, Option<&'static str>)>> {
    let suite = suite(task, "", &types, Precision::F32, |_| None)?.require(known(&required));
    let list = || {
        let cases = suite.trials(|_| true).map_err(failed)?.into_iter();
        Ok(cases
            .flat_map(|(case, names)| names.into_iter().map(|name| (name, case.ty.map(TensorType::name))))
            .collect())
    };
    py.detach(|| beside(list, || Ok(())))?
}

/// Gives whether the run passes, its report, and each type's grade.
#[pyfunction]
#[expect(clippy::too_many_arguments, clippy::type_complexity, reason = "Python names them")]
pub fn run_corpus(
    py: Python,
    task: &str,
    name: &str,
    function: Py<PyAny>,
    types: Vec<u32>,
    required: Vec<u32>,
    precision: &str,
    allow: &str,
    trial: Option<&str>,
) -> PyResult<(bool, String, Vec<(String, String)>)> {
    let precision = serde_json::from_value(precision.into())
        .map_err(|error| PyValueError::new_err(format!("precision: {error}")))?;
    let allowed = allow.parse().ok().filter(|&grade| grade < ggufcheck_conformance::Grade::Wrong);
    let allow =
        allowed.ok_or_else(|| PyValueError::new_err(format!("allow is {allow:?}, not exact, close or edge")))?;
    // The suite's threads send their questions here, so the function need not be safe to call from other threads.
    let (sender, questions) = mpsc::channel();
    let ask = move |question| {
        let (reply, answer) = mpsc::channel();
        sender.send((question, reply)).ok()?;
        answer.recv().ok()?
    };
    let suite = suite(task, name, &types, precision, ask)?.require(known(&required)).allow(allow);
    let call = |py: Python, (ty, columns, first, second): Question| -> PyResult<Option<Vec<u8>>> {
        let inputs = (ty.id(), columns, PyArray1::from_vec(py, first), second.map(|it| PyArray1::from_vec(py, it)));
        let answer = function.bind(py).call1(inputs)?;
        Ok(answer.extract::<Option<PyReadonlyArray1<u8>>>()?.map(|bytes| bytes.as_array().to_vec()))
    };
    let serve = || {
        questions.into_iter().try_for_each(|(question, reply)| {
            Python::attach(|py| call(py, question)).map(|answer| drop(reply.send(answer)))
        })
    };
    let run = move || {
        let report = suite.run_where(&|name| trial.is_none_or(|trial| trial == name), &|_, _| {}).map_err(failed)?;
        let grades = report.grades().into_values().flatten().map(|(name, grade)| (name, grade.to_string()));
        Ok((report.passed(), report.text(), grades.collect()))
    };
    py.detach(|| beside(run, serve))?
}
