//! The report as one self-contained page.

use anyhow::Result;
use minijinja::Environment;

use super::View;

pub fn render(view: &View) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_filter("thousands", super::table::thousands);
    templates.add_filter("printable", |text: &str| super::printable(text));
    // The name's ending turns escaping on.
    Ok(templates.render_named_str("page.html", include_str!("page.html"), minijinja::value::Serde(view))?)
}
