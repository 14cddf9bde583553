//! The two plots of a tensor, as SVG. No text from a file goes into them.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::ValueFormatter;
use plotters::prelude::*;

use super::{BLOCK, Detail};
use crate::significant;

/// Blue and orange, which colour-blind readers tell apart too.
const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];

type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// Both sides' histograms, overlaid. The counts are on a log scale, so that the tails show.
pub fn histograms(detail: &Detail) -> Option<String> {
    let sides = [&detail.a.histogram, &detail.b.histogram];
    let most = *sides.iter().flat_map(|side| &side.counts).max()? as f64;
    let values = drawable(sides[0].low..sides[0].high)?;
    svg(|area| {
        let floor = 0.5;
        let mut chart = frame(area).build_cartesian_2d(values, (floor..most * 2.0).log_scale())?;
        axes(&mut chart, "value", "values in the bin")?;
        for (index, side) in sides.into_iter().enumerate() {
            let style = COLOURS[index].mix(0.45).filled();
            let bars = side.bins().filter(|(_, count)| *count > 0);
            chart
                .draw_series(
                    bars.map(|(bin, count)| Rectangle::new([(bin.start, floor), (bin.end, count as f64)], style)),
                )?
                .label(format!("{}: {}", ["A", "B"][index], detail.types[index]))
                .legend(move |(x, y)| Rectangle::new([(x, y - 5), (x + 16, y + 5)], style));
        }
        legend(&mut chart)
    })
}

/// Each block's error against its largest magnitude, and the line that is expected.
pub fn scatter(detail: &Detail) -> Option<String> {
    let is_finite = |point: &[f64; 2]| point.iter().all(|x| x.is_finite());
    let worst = detail.worst.iter().map(|block| [block.largest, block.rms]).filter(is_finite);
    let points = detail.points.iter().copied().filter(is_finite);
    let [right, top] =
        points.clone().chain(worst.clone()).fold([0.0f64; 2], |[x, y], point| [x.max(point[0]), y.max(point[1])]);
    let rounded = detail.rounding.map(|rounding| (format!("step / \u{221a}12 for {}", rounding.ty), rounding.ratio));
    let line = rounded.or(detail.requantized.map(|made| (format!("ggml's own {}", made.ty), made.ratio)));
    let line_top = line.as_ref().map_or(0.0, |(_, slope)| slope * right);
    let (across, up) = (drawable(0.0..right * 1.03)?, drawable(0.0..top.max(line_top) * 1.05)?);
    svg(|area| {
        let mut chart = frame(area).build_cartesian_2d(across, up)?;
        axes(&mut chart, "largest magnitude of the block in A", "RMS difference")?;
        chart
            .draw_series(points.map(|[x, y]| Circle::new((x, y), 2, COLOURS[0].mix(0.25).filled())))?
            .label(format!("a block of {BLOCK} values"))
            .legend(|(x, y)| Circle::new((x + 8, y), 3, COLOURS[0].filled()));
        chart
            .draw_series(worst.map(|[x, y]| Circle::new((x, y), 4, BLACK)))?
            .label("the worst")
            .legend(|(x, y)| Circle::new((x + 8, y), 4, BLACK));
        if let Some((name, slope)) = line {
            let style = COLOURS[1].stroke_width(2);
            chart
                .draw_series(LineSeries::new([(0.0, 0.0), (right, line_top)], style))?
                .label(format!("{name}: slope {}", significant(slope)))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
        }
        legend(&mut chart)
    })
}

/// The range, if ticks can be found for it: it is not empty, huge, or lost in rounding.
fn drawable(range: Range<f64>) -> Option<Range<f64>> {
    let width = range.end - range.start;
    ((1e-100..1e100).contains(&width) && width > range.end.abs() * 1e-9).then_some(range)
}

fn svg(draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> Option<String> {
    let mut svg = String::new();
    draw(&SVGBackend::with_string(&mut svg, (600, 420)).into_drawing_area()).ok()?;
    Some(svg)
}

fn frame<'a, 'b>(area: &'a DrawingArea<SVGBackend<'b>, Shift>) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(14).x_label_area_size(44).y_label_area_size(72);
    builder
}

fn axes<X, Y>(chart: &mut ChartContext<SVGBackend, Cartesian2d<X, Y>>, across: &str, up: &str) -> Drawn
where
    X: Ranged<ValueType = f64> + ValueFormatter<f64>,
    Y: Ranged<ValueType = f64> + ValueFormatter<f64>,
{
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(("sans-serif", 15))
        .x_labels(8)
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .x_desc(across)
        .y_desc(up)
        .draw()
}

/// The shortest form of a tick, without the noise that adding steps leaves in its last digits.
fn tick(&at: &f64) -> String {
    let at: f64 = format!("{at:.9e}").parse().unwrap_or(at);
    if at == 0.0 || (1e-4..1e6).contains(&at.abs()) { format!("{}", at + 0.0) } else { format!("{at:e}") }
}

fn legend<'a, 'b: 'a, C: CoordTranslate>(chart: &mut ChartContext<'a, SVGBackend<'b>, C>) -> Drawn {
    let mut labels = chart.configure_series_labels();
    labels.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 15)).draw()
}
