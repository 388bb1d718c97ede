//! Statistics, and tables in Markdown.

/// By nearest rank.
pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted: Vec<_> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 50)
}

/// With three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].into_iter().take_while(|bound| value.abs() < *bound).count();
    if value == 0.0 { "0".into() } else { format!("{value:.decimals$}") }
}

/// One cell for both sizes.
pub fn pair([small, large]: [f64; 2]) -> String {
    format!("{} / {}", figure(small), figure(large))
}

pub fn print_table<const N: usize>(title: &str, header: [&str; N], rows: &[[String; N]]) {
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).fold(header[at].len(), usize::max));
    let print = |cells: &[String; N]| {
        let padded: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        println!("| {} |", padded.join(" | "));
    };
    println!("\n{title}\n");
    print(&header.map(Into::into));
    print(&widths.map(|width| "-".repeat(width)));
    rows.iter().for_each(print);
}

/// Figures that have an upper limit.
#[derive(Default)]
pub struct Targets {
    rows: Vec<[String; 4]>,
    missed: usize,
}

impl Targets {
    pub fn at_most(&mut self, what: &str, measured: &[f64], limit: f64) {
        let is_met = measured.iter().all(|value| *value <= limit);
        self.missed += usize::from(!is_met);
        let figures = measured.iter().copied().map(figure).collect::<Vec<_>>().join(" / ");
        self.rows.push([what.into(), figures, limit.to_string(), if is_met { "met" } else { "MISSED" }.into()]);
    }

    /// Ours divided by a peer's, at both sizes. A peer's figure that noise has made negative gives no ratio.
    pub fn ratio_at_most(&mut self, what: &str, ours: [f64; 2], theirs: [f64; 2], limit: f64) {
        self.at_most(
            what,
            &[0, 1].map(|size| if theirs[size] > 0.0 { ours[size] / theirs[size] } else { f64::NAN }),
            limit,
        );
    }

    pub fn are_all_met(&self) -> bool {
        self.missed == 0
    }

    pub fn print(&self) {
        print_table("Targets (two figures are small / large)", ["What", "Measured", "At most", "Result"], &self.rows);
    }
}
