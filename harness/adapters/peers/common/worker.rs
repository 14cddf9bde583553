//! The worker protocol, for the peers in Rust.

use std::path::Path;
use std::{fs, io};

use anyhow::{Result, bail};
pub use serde_json::{Value as Json, json};

/// A worker is asked only for what its `hello` declares.
pub trait Peer {
    fn hello() -> String;

    /// Gives the dump, and writes the values with [`write_values`]. An error rejects the file.
    fn read(_file: &Path, _folder: &Path) -> Result<Json> {
        unimplemented!()
    }

    fn dequantize(_ty: &str, _blocks: &[u8]) -> Result<Vec<f32>> {
        unimplemented!()
    }

    fn quantize(_ty: &str, _columns: usize, _values: &[f32], _importance: Option<&[f32]>) -> Result<Vec<u8>> {
        unimplemented!()
    }

    fn matmul(_ty: &str, _columns: usize, _weights: &[u8], _inputs: &[f32]) -> Result<Vec<f32>> {
        unimplemented!()
    }
}

pub fn serve<P: Peer>() -> Result<()> {
    for line in io::stdin().lines() {
        match answer::<P>(&line?.split('\t').collect::<Vec<_>>()) {
            Ok(words) => println!("@ok {words}"),
            Err(error) => println!("@error {}", error.to_string().replace('\n', " ")),
        }
    }
    Ok(())
}

fn answer<P: Peer>(request: &[&str]) -> Result<String> {
    match *request {
        ["hello", ..] => return Ok(P::hello()),
        ["read", file, folder, _] => {
            let rejected = |error| json!({ "verdict": "rejected", "reason": format!("{error:#}") });
            let dump = P::read(file.as_ref(), folder.as_ref()).unwrap_or_else(rejected);
            fs::write(Path::new(folder).join("dump.json"), dump.to_string())?
        }
        ["dequantize", ty, _, blocks, out] => fs::write(out, bytes(&P::dequantize(ty, &fs::read(blocks)?)?))?,
        ["quantize", ty, columns, values, importance, out] => {
            let importance = (importance != "-").then(|| floats(importance)).transpose()?;
            fs::write(out, P::quantize(ty, columns.parse()?, &floats(values)?, importance.as_deref())?)?
        }
        ["matmul", ty, columns, weights, inputs, out] => {
            fs::write(out, bytes(&P::matmul(ty, columns.parse()?, &fs::read(weights)?, &floats(inputs)?)?))?
        }
        _ => bail!("unknown request"),
    }
    Ok(String::new())
}

fn floats(path: &str) -> Result<Vec<f32>> {
    Ok(fs::read(path)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn write_values(folder: &Path, index: usize, values: &[f32]) -> Result<()> {
    Ok(fs::write(folder.join(format!("{index}.bin")), bytes(values))?)
}

/// The value of a key. An array has the type of its items, if that is known.
pub enum Value {
    Scalar(&'static str, Json),
    Array(Option<&'static str>, Vec<Value>),
}

impl Value {
    pub fn ty(&self) -> &'static str {
        match self {
            Self::Scalar(ty, _) => ty,
            Self::Array(..) => "array",
        }
    }

    fn item(self) -> Option<Json> {
        match self {
            Self::Scalar(_, value) => Some(value),
            Self::Array(ty, items) => {
                [ty.map(Json::from)].into_iter().chain(items.into_iter().map(Self::item)).collect()
            }
        }
    }
}

/// Nothing, if an inner array has forgotten the type of its items, which the protocol needs.
pub fn metadata<'a>(keys: impl Iterator<Item = (&'a str, Value)>) -> Option<Json> {
    let entry = |(key, value)| match value {
        Value::Scalar(ty, value) => Some(json!({ "key": key, "type": ty, "value": value })),
        Value::Array(ty, items) => {
            let items: Json = items.into_iter().map(Value::item).collect::<Option<_>>()?;
            Some(json!({ "key": key, "type": "array", "item_type": ty, "value": items }))
        }
    };
    keys.map(entry).collect()
}

/// Defines `fn $name(&$from) -> Value`, for an enum with a variant for each of GGUF's types.
#[macro_export]
macro_rules! value_from {
    ($name:ident, $from:ident) => {
        fn $name(value: &$from) -> $crate::Value {
            use $crate::Value::{Array, Scalar};
            match value {
                $from::U8(number) => Scalar("u8", (*number).into()),
                $from::I8(number) => Scalar("i8", (*number).into()),
                $from::U16(number) => Scalar("u16", (*number).into()),
                $from::I16(number) => Scalar("i16", (*number).into()),
                $from::U32(number) => Scalar("u32", (*number).into()),
                $from::I32(number) => Scalar("i32", (*number).into()),
                $from::U64(number) => Scalar("u64", (*number).into()),
                $from::I64(number) => Scalar("i64", (*number).into()),
                $from::F32(number) => Scalar("f32", format!("{:#x}", number.to_bits()).into()),
                $from::F64(number) => Scalar("f64", format!("{:#x}", number.to_bits()).into()),
                $from::Bool(flag) => Scalar("bool", (*flag).into()),
                $from::String(text) => Scalar("string", text.as_str().into()),
                $from::Array(items) => {
                    let items: Vec<_> = items.iter().map($name).collect();
                    Array(items.first().map($crate::Value::ty), items)
                }
            }
        }
    };
}
