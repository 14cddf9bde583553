//! A diff as one HTML page, with no script and nothing to fetch.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::{BLOCK, Detail, Diff, plots};
use crate::{Shown, Text, decimal, significant};

/// The most keys, and tensors, that are listed.
const ROWS: usize = 1000;

impl Diff<'_> {
    /// The page, with the plots of `detail`.
    pub fn page(&self, detail: Option<&Detail>) -> String {
        render(self, detail)
    }
}

fn render(diff: &Diff, detail: Option<&Detail>) -> String {
    let mut environment = Environment::new();
    environment.add_filter("text", |text: &str| Text::new(text.as_bytes()).to_string());
    environment.add_filter("decimal", decimal);
    environment.add_filter("significant", significant);
    let show = |value: Option<Shown>| value.map(|value| value.with_type());
    let keys = diff.metadata.iter().take(ROWS).map(|key| {
        let change = key.first_change.as_ref().map(ToString::to_string);
        (key.key, show(key.a), show(key.b), change)
    });
    // Those that could not be compared come first, and must not crowd out the worst of the others.
    let (uncompared, compared) = diff.tensors.split_at(diff.tensors.partition_point(|tensor| tensor.errors.is_none()));
    let listed: Vec<_> = uncompared.iter().take(ROWS / 2).chain(compared).take(ROWS).collect();
    let errors =
        compared.iter().filter_map(|tensor| tensor.errors).map(|errors| errors.weighted.unwrap_or(errors.relative));
    let page = context! {
        a => diff.a.to_string(),
        b => diff.b.to_string(),
        equal => diff.equal,
        equal_tensors => diff.equal_tensors,
        overall => Serde(&diff.overall),
        n_keys => diff.metadata.len(),
        n_tensors => diff.tensors.len(),
        tensors => Serde(listed),
        longest_bar => errors.filter(|error| error.is_finite()).fold(f64::MIN_POSITIVE, f64::max),
        keys => Serde(keys.collect::<Vec<_>>()),
        detail => Serde(detail),
        expectation => detail.and_then(Detail::expectation),
        block => BLOCK,
        histograms => detail.and_then(plots::histograms),
        scatter => detail.and_then(plots::scatter),
    };
    // The name's ending turns on HTML escaping.
    environment.render_named_str("page.html", include_str!("page.html"), page).expect("the template is valid")
}
