//! A small bar chart, laid out here and drawn as SVG by its template.

use crate::service::overview::samples::{Sample, Span};

/// Of the drawing, in its own units.
const HEIGHT: i64 = 60;

pub struct Chart {
    pub title: &'static str,
    pub figure: String,
    /// What the figure stands for.
    pub caption: &'static str,
    pub peak: String,
    pub bars: Vec<Bar>,
    pub is_trouble: bool,
}

pub struct Bar {
    pub top: i64,
    pub height: i64,
    pub label: String,
}

pub struct Series<'a> {
    pub samples: &'a [Sample],
    pub span: Span,
}

impl Series<'_> {
    /// Of events, with their sum as its figure.
    pub fn total(&self, title: &'static str, read: fn(&Sample) -> i64, show: fn(i64) -> String) -> Chart {
        let sum = self.samples.iter().map(read).sum();
        let caption = if self.span == Span::Day { "in 24 hours" } else { "in 30 days" };
        Chart { figure: show(sum), ..self.level(title, caption, |sample| Some(read(sample)), show) }
    }

    /// Of a level, with the latest as its figure.
    pub fn level(
        &self,
        title: &'static str,
        caption: &'static str,
        read: impl Fn(&Sample) -> Option<i64>,
        show: fn(i64) -> String,
    ) -> Chart {
        let values = || self.samples.iter().filter_map(&read);
        let peak = values().max().unwrap_or(0);
        let bar = |sample: &Sample| {
            let value = read(sample);
            // Anything above nothing is visible.
            let height = (value.unwrap_or(0) as f64 / peak.max(1) as f64 * HEIGHT as f64).ceil() as i64;
            let label = format!("{}: {}", self.time_of(sample), value.map_or("not counted".into(), show));
            Bar { top: HEIGHT - height, height, label }
        };
        let figure = values().next_back().map_or("–".into(), show);
        Chart {
            title,
            figure,
            caption,
            peak: show(peak),
            bars: self.samples.iter().map(bar).collect(),
            is_trouble: false,
        }
    }

    pub fn time_of(&self, sample: &Sample) -> String {
        sample.start.strftime(if self.span == Span::Day { "%H:%M" } else { "%-d %b" }).to_string()
    }
}
