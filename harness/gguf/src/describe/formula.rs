//! Parsing a format's formula.
//!
//! ```text
//! sum     = product (("+" | "-") product)*
//! product = factor ("*" factor | "/" NUMBER)*
//! factor  = NUMBER | FIELD | READING "(" FIELD ")" | CODEBOOK "[" FIELD "]" | "(" sum ")"
//! ```

use super::{Expr, Field, Format, Kind, Reading, Term};

type Parsed<T> = Result<T, String>;

pub(super) fn parse(format: &'static Format) -> Parsed<Expr> {
    let mut parser = Parser { format, rest: format.formula };
    let tree = parser.sum()?;
    if parser.rest.trim().is_empty() { Ok(tree) } else { Err(parser.expected("an operator")) }
}

struct Parser {
    format: &'static Format,
    rest: &'static str,
}

impl Parser {
    fn sum(&mut self) -> Parsed<Expr> {
        let mut tree = self.product()?;
        while let Some(operator) = self.take(&['+', '-']) {
            let join = if operator == '+' { Expr::Add } else { Expr::Sub };
            tree = join(tree.into(), self.product()?.into());
        }
        Ok(tree)
    }

    fn product(&mut self) -> Parsed<Expr> {
        let mut tree = self.factor()?;
        while let Some(operator) = self.take(&['*', '/']) {
            let right = match (operator, self.factor()?) {
                ('*', factor) => factor,
                // The reciprocal stays an f64, so that the product rounds to the f32 that the quotient does.
                (_, Expr::Leaf(Term { reading: Reading::Constant(divisor), .. })) => {
                    self.leaf(Reading::Constant(divisor.recip()), None)
                }
                _ => return Err("only a number can be divided by".into()),
            };
            tree = Expr::Mul(tree.into(), right.into());
        }
        Ok(tree)
    }

    fn factor(&mut self) -> Parsed<Expr> {
        if self.take(&['(']).is_some() {
            let inner = self.sum()?;
            return self.close(')').map(|()| inner);
        }
        let word = self.word()?;
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            let number: f32 = word.parse().map_err(|_| format!("`{word}` is not a number"))?;
            return Ok(self.leaf(Reading::Constant(number.into()), None));
        }
        let Some(bracket) = self.take(&['(', '[']) else {
            let field = self.field(word)?;
            let integer = if let Kind::Integer = field.kind { Reading::Signed } else { Reading::Stored };
            return Ok(self.leaf(field.kind.float().map_or(integer, Reading::Float), Some(field)));
        };
        let field = self.word().and_then(|name| self.field(name))?;
        self.close(if bracket == '(' { ')' } else { ']' })?;
        let reading = if bracket == '(' { function(word, field) } else { self.codebook(word, field) };
        Ok(self.leaf(reading?, Some(field)))
    }

    fn codebook(&self, name: &str, field: &Field) -> Parsed<Reading> {
        let table = self.format.codebooks.iter().find(|table| table.name == name);
        let table = table.ok_or_else(|| format!("`{name}` is not among its codebooks"))?;
        if table.entries().checked_ilog2().is_none_or(|bits| (bits as usize) < field.bits()) {
            return Err(format!("`{name}` has too few entries for the {} bits of `{}`", field.bits(), field.name));
        }
        Ok(Reading::Codebook(table))
    }

    fn field(&self, name: &str) -> Parsed<&'static Field> {
        let field = self.format.fields.iter().find(|field| field.name == name);
        field.ok_or_else(|| format!("`{name}` is not among its fields"))
    }

    fn leaf(&self, reading: Reading, field: Option<&'static Field>) -> Expr {
        Expr::Leaf(Term { reading, field, block_len: self.format.block_len })
    }

    fn word(&mut self) -> Parsed<&'static str> {
        let text = self.rest.trim_start();
        let after = text.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || "_.".contains(it));
        if after.len() == text.len() {
            return Err(self.expected("a name or a number"));
        }
        self.rest = after;
        Ok(&text[..text.len() - after.len()])
    }

    fn take(&mut self, symbols: &[char]) -> Option<char> {
        let text = self.rest.trim_start();
        self.rest = text.strip_prefix(symbols)?;
        text.chars().next()
    }

    fn close(&mut self, bracket: char) -> Parsed<()> {
        self.take(&[bracket]).map(drop).ok_or_else(|| self.expected(&format!("`{bracket}`")))
    }

    fn expected(&self, what: &str) -> String {
        format!("{what} must follow `{}`", self.format.formula[..self.format.formula.len() - self.rest.len()].trim())
    }
}

fn function(name: &str, field: &Field) -> Parsed<Reading> {
    let signed = format!("i{}", field.bits());
    match name {
        "sign" => Ok(Reading::Sign),
        "even_sign" => Ok(Reading::EvenSign),
        "trit" => Ok(Reading::Trit),
        _ if name == signed => Ok(Reading::Signed),
        _ => Err(format!("`{name}` is none of {signed}, sign, even_sign and trit")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Table;
    use crate::describe::packed;

    /// The formula's value for d = 3 and q = 13.
    fn value(formula: &'static str) -> Parsed<f32> {
        static FIELDS: [Field; 2] = [Field::scale(0), Field::new("q", Kind::Code, 2).with("qs", 4, packed(2))];
        static TABLES: [Table; 2] =
            [Table::new("halves", 16, 1, |q| q as f32 / 2.0), Table::new("few", 15, 1, |_| 0.0)];
        let format = Format { block_len: 2, fields: &FIELDS, codebooks: &TABLES, formula, ..Format::DEFAULT };
        Ok(parse(Box::leak(format.into()))?.value(&[0x00, 0x42, 0x0D], 0))
    }

    #[test]
    fn operators_bind_as_usual() {
        assert_eq!(value("q - d - 1"), Ok(9.0));
        assert_eq!(value(" q-(d-1) "), Ok(11.0));
        assert_eq!(value("1 + d * i4(q)"), Ok(-8.0));
        assert_eq!(value("halves[q] * d / 127"), Ok(19.5 / 127.0));
        assert_eq!(value("q * 0.1"), Ok(13.0 * 0.1));
    }

    #[test]
    fn a_mistake_is_named() {
        for (formula, message) in [
            ("d * x", "`x` is not among its fields"),
            ("d * grid[q]", "`grid` is not among its codebooks"),
            ("few[q]", "`few` has too few entries for the 4 bits of `q`"),
            ("i8(q)", "`i8` is none of i4, sign, even_sign and trit"),
            ("q / d", "only a number can be divided by"),
            ("(q - 8 * d", "`)` must follow `(q - 8 * d`"),
            ("q d", "an operator must follow `q`"),
            ("q * × d", "a name or a number must follow `q *`"),
            ("2q", "`2q` is not a number"),
        ] {
            assert_eq!(value(formula), Err(message.into()));
        }
    }
}
