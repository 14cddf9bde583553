//! A ggufcheck worker to copy: rustc -O worker.rs && ggufcheck test --worker ./worker
//!
//! Declare your types in HELLO, and make `dequantize` call your implementation. As it stands it decodes Q8_0.

use std::error::Error;
use std::{fs, io};

const HELLO: &str = "dequantize=Q8_0";

/// `blocks` is whole rows of `_columns` values.
fn dequantize(_ty: &str, blocks: &[u8], _columns: usize) -> Result<Vec<f32>, Box<dyn Error>> {
    let mut values = Vec::new();
    for block in blocks.chunks_exact(34) {
        let scale = half(u16::from_le_bytes([block[0], block[1]]));
        values.extend(block[2..].iter().map(|&code| f32::from(code as i8) * scale));
    }
    Ok(values)
}

fn half(bits: u16) -> f32 {
    let size = match (i32::from(bits >> 10 & 31), f32::from(bits & 1023)) {
        (0, fraction) => fraction * 2f32.powi(-24),
        (31, fraction) if fraction > 0.0 => f32::NAN,
        (31, _) => f32::INFINITY,
        (exponent, fraction) => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if bits >> 15 == 0 { size } else { -size }
}

fn answer(line: &str) -> Result<&'static str, Box<dyn Error>> {
    let ["dequantize", ty, columns, source, target] = line.split('\t').collect::<Vec<_>>()[..] else {
        return Ok(HELLO);
    };
    let values = dequantize(ty, &fs::read(source)?, columns.parse()?)?;
    fs::write(target, values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())?;
    Ok("")
}

fn main() -> io::Result<()> {
    for line in io::stdin().lines() {
        match answer(&line?) {
            Ok(words) => println!("@ok {words}"),
            Err(error) => println!("@error {error}"),
        }
    }
    Ok(())
}
