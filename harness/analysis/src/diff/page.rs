//! A diff as one HTML page, with no script and nothing to fetch.

use std::path::Path;

use gguf_exact::Model;
use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::{BLOCK, Detail, Diff, plots};
use crate::out_file::OutFile;
use crate::{Result, Shown, Text, decimal, significant};

/// A page that is yet to be written.
pub struct Page<'a>(OutFile<'a>);

impl<'a> Page<'a> {
    /// Fails now, before any long work, if the page cannot go to `path`. It replaces only an `.html` file.
    pub fn create(path: &'a Path, a: &Model, b: &Model) -> Result<Self> {
        OutFile::create(path, path.extension().is_some_and(|extension| extension == "html"), &[a, b]).map(Self)
    }

    /// Writes the page, with the plots of `detail`.
    pub fn write(self, diff: &Diff, detail: Option<&Detail>) -> Result<()> {
        self.0.write_at(0, render(diff, detail).as_bytes())?;
        self.0.finish()
    }
}

fn render(diff: &Diff, detail: Option<&Detail>) -> String {
    let mut environment = Environment::new();
    environment.add_filter("text", |text: &str| Text::new(text.as_bytes()).to_string());
    environment.add_filter("decimal", decimal);
    environment.add_filter("significant", significant);
    let show = |value: Option<Shown>| value.map(|value| value.with_type());
    let keys = diff.metadata.iter().map(|key| {
        let change = key.first_change.as_ref().map(ToString::to_string);
        (key.key, show(key.a), show(key.b), change)
    });
    let errors = diff.tensors.iter().filter_map(|tensor| Some(tensor.errors?.relative));
    let page = context! {
        a => diff.a.to_string(),
        b => diff.b.to_string(),
        equal => diff.equal,
        equal_tensors => diff.equal_tensors,
        overall => Serde(&diff.overall),
        tensors => Serde(&diff.tensors),
        longest_bar => errors.filter(|error| error.is_finite()).fold(f64::MIN_POSITIVE, f64::max),
        keys => Serde(keys.collect::<Vec<_>>()),
        detail => Serde(detail),
        rounding => detail.and_then(|detail| detail.rounding).map(|rounding| rounding.to_string()),
        block => BLOCK,
        histograms => detail.and_then(plots::histograms),
        scatter => detail.and_then(plots::scatter),
    };
    // The name's ending turns on HTML escaping.
    environment.render_named_str("page.html", include_str!("page.html"), page).expect("the template is valid")
}
