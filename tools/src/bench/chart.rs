//! Our speed on each type beside the best peer's and ggml's, as SVG.

use anyhow::Result;
use plotters::prelude::*;

use super::contenders::Speeds;

type Series = (&'static str, RGBColor, fn(&Speeds) -> Option<f64>);

const SERIES: [Series; 3] = [
    ("gguf-exact", RGBColor(0, 114, 178), |speeds| Some(speeds.ours())),
    ("best peer", RGBColor(230, 159, 0), Speeds::best_peer),
    ("ggml", RGBColor(110, 110, 110), |speeds| speeds.contenders[1]),
];

pub fn draw(speeds: &[Speeds]) -> Result<String> {
    let speeds: Vec<_> = speeds.iter().filter(|speeds| speeds.best_peer().is_some()).collect();
    let top = speeds.iter().flat_map(|it| it.contenders.iter().flatten()).fold(0.0, |top, &speed| speed.max(top));
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (900, 380)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .x_label_area_size(75)
            .y_label_area_size(50)
            .build_cartesian_2d(-0.6..speeds.len() as f64 - 0.4, 0.0..top * 1.25)?;
        let font = ("sans-serif", 15).into_font();
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh().x_labels(0).y_max_light_lines(0).label_style(font.clone());
        mesh.y_desc("billions of values a second").y_label_formatter(&|speed| format!("{speed}")).draw()?;
        for (place, (name, colour, speed)) in (0..).zip(SERIES) {
            let bar = |(index, it): (usize, &&Speeds)| {
                let left = index as f64 - 0.39 + 0.26 * f64::from(place);
                Some(Rectangle::new([(left, 0.0), (left + 0.26, speed(it)?)], colour.filled()))
            };
            let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 14, y + 5)], colour.filled());
            chart.draw_series(speeds.iter().enumerate().filter_map(bar))?.label(name).legend(key);
        }
        for (index, it) in speeds.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(index as f64, 0.0));
            area.draw(&Text::new(it.ty.name(), (x + 5, y + 6), font.transform(FontTransform::Rotate90)))?;
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).label_font(font).draw()?;
        area.present()?;
    }
    Ok(svg)
}
