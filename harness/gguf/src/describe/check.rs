//! Finding the mistakes in a description that need no reference to be seen.

use super::{TensorType, formula};

impl TensorType {
    /// What is wrong with the type's description, for whoever is writing it.
    #[doc(hidden)]
    pub fn check_description(self) -> Result<(), String> {
        let mut owners = vec![None; 8 * self.standalone_bytes()];
        let place = |bit: usize| format!("bit {} of byte {}", bit % 8, bit / 8);
        for field in self.fields() {
            let name = field.name;
            if field.shares_evenly() && !self.block_len().is_multiple_of(field.count) {
                return Err(format!(
                    "the {} items of `{name}` cannot share out {} values",
                    field.count,
                    self.block_len()
                ));
            }
            for bit in (0..field.count).flat_map(|item| field.positions(item)) {
                let owner =
                    owners.get_mut(bit).ok_or_else(|| format!("`{name}` has {}, past the block", place(bit)))?;
                if let Some(other) = owner.replace(name) {
                    return Err(format!("`{other}` and `{name}` both have {}", place(bit)));
                }
            }
        }
        if let Some(bit) = owners.iter().position(Option::is_none) {
            return Err(format!("no field has {}", place(bit)));
        }
        formula::parse(self.format).map(drop).map_err(|mistake| format!("in the formula, {mistake}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::describe::{Field, Format, Kind, packed};

    #[test]
    fn a_mistake_in_the_fields_is_named() {
        let check = |count, bits, offset| {
            let fields = vec![Field::scale(0), Field::new("q", Kind::Code, count).with("qs", bits, packed(offset))];
            let (fields, formula) = (&*fields.leak(), "q * d");
            let format = Format { block_len: 8, block_bytes: 6, fields, formula, ..Format::DEFAULT };
            TensorType { name: "TEST", format: Box::leak(format.into()) }.check_description()
        };
        assert_eq!(check(8, 4, 2), Ok(()));
        assert_eq!(check(8, 3, 2), Err("no field has bit 0 of byte 5".into()));
        assert_eq!(check(8, 4, 1), Err("`d` and `q` both have bit 0 of byte 1".into()));
        assert_eq!(check(8, 4, 3), Err("`q` has bit 0 of byte 6, past the block".into()));
        assert_eq!(check(3, 4, 2), Err("the 3 items of `q` cannot share out 8 values".into()));
    }
}
