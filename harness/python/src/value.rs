//! Metadata as plain Python values, and back.

use gguf_exact::{Array, Escaped, Value, ValueType};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

/// Bytes that are not UTF-8 become lone surrogates, as they do in file names, so nothing is lost.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, bytes)
        .or_else(|_| PyString::from_encoded_object(&PyBytes::new(py, bytes), Some(c"utf-8"), Some(c"surrogateescape")))
}

pub struct Plain<'a>(pub Value<'a>);

impl<'py> IntoPyObject<'py> for Plain<'_> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            Value::String(bytes) => text(py, bytes).map(Bound::into_any),
            Value::Array(array) => PyList::new(py, array.iter().map(Plain)).map(Bound::into_any),
            Value::Bool(flag) => flag.into_bound_py_any(py),
            Value::F32(number) => number.into_bound_py_any(py),
            Value::F64(number) => number.into_bound_py_any(py),
            Value::U64(number) => number.into_bound_py_any(py),
            // The stable ABI has no quick way from an i128.
            integer => integer.as_integer().map(|number| number as i64).into_bound_py_any(py),
        }
    }
}

/// Such as `u32`, or `string[]` for an array.
pub fn type_name(value: Value) -> String {
    value.as_array().map_or_else(|| value.ty().to_string(), |array| format!("{}[]", array.item_type()))
}

/// The bytes of a `str`, as [`text`] read them, or of a `bytes`.
pub struct Text(Vec<u8>);

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = object.cast::<PyBytes>() {
            return Ok(Self(bytes.as_bytes().into()));
        }
        let text = object.cast::<PyString>()?;
        let escaped = || text.call_method1("encode", ("utf-8", "surrogateescape"))?.extract::<Vec<u8>>();
        text.to_str().map(Vec::from).or_else(|_| escaped()).map(Self)
    }
}

/// Lends out an object as a value of the type that [`type_name`] names so.
pub fn with_value(key: &Text, name: &str, object: &Bound<PyAny>, take: impl FnOnce(Value)) -> PyResult<()> {
    let convert = || {
        let item_name = name.strip_suffix("[]");
        let ty = item_name.unwrap_or(name).parse().ok().filter(|&ty| ty != ValueType::Array);
        let ty = ty.ok_or_else(|| PyValueError::new_err("ggml reads no such type"))?;
        let objects: Vec<Bound<PyAny>> = match item_name {
            Some(_) if object.is_instance_of::<PyString>() => return Err(PyTypeError::new_err("a str is no list")),
            Some(_) => object.try_iter()?.collect::<PyResult<_>>()?,
            None => vec![object.clone()],
        };
        let texts: Vec<Text>;
        let items: Vec<Value> = if ty == ValueType::String {
            texts = objects.iter().map(|object| object.extract()).collect::<PyResult<_>>()?;
            texts.iter().map(|text| Value::String(text.as_ref().into())).collect()
        } else {
            objects.iter().map(|object| number(ty, object)).collect::<PyResult<_>>()?
        };
        take(if item_name.is_some() { Array::new(ty, &items).into() } else { items[0] });
        Ok(())
    };
    convert().map_err(|error| {
        let (py, key) = (object.py(), Escaped::new(key).quoted());
        let message = format!("key {key} cannot be written as {name}: {}", error.value(py));
        if error.is_instance_of::<PyTypeError>(py) {
            PyTypeError::new_err(message)
        } else {
            PyValueError::new_err(message)
        }
    })
}

fn number(ty: ValueType, object: &Bound<PyAny>) -> PyResult<Value<'static>> {
    Ok(match ty {
        ValueType::U8 => Value::U8(object.extract()?),
        ValueType::I8 => Value::I8(object.extract()?),
        ValueType::U16 => Value::U16(object.extract()?),
        ValueType::I16 => Value::I16(object.extract()?),
        ValueType::U32 => Value::U32(object.extract()?),
        ValueType::I32 => Value::I32(object.extract()?),
        ValueType::U64 => Value::U64(object.extract()?),
        ValueType::I64 => Value::I64(object.extract()?),
        ValueType::Bool => Value::Bool(object.extract()?),
        ValueType::F64 => Value::F64(object.extract()?),
        ValueType::F32 => match object.extract::<f64>()? {
            wide if wide.is_finite() && (wide as f32).is_infinite() => {
                return Err(PyValueError::new_err("it is too large"));
            }
            wide => Value::F32(wide as f32),
        },
        ValueType::String | ValueType::Array => unreachable!("the caller takes these"),
    })
}
