//! The report as one self-contained page.

use std::path::Path;

use anyhow::Result;
use gguf_exact::Escaped;
use minijinja::Environment;

use super::Report;
use crate::files::write_whole;

impl Report {
    /// Writes one self-contained page.
    pub fn write_html(&self, path: &Path) -> Result<()> {
        let mut templates = Environment::new();
        templates.add_filter("thousands", crate::words::thousands);
        templates.add_filter("printable", |text: &str| Escaped::new(text).to_string());
        let view = super::View { trials: &[], ..self.view() };
        // The name's ending turns escaping on.
        write_whole(
            path,
            templates.render_named_str("page.html", include_str!("page.html"), minijinja::value::Serde(view))?,
        )
    }
}
