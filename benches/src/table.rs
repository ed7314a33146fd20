//! Figures from several rounds, and Markdown tables of them.

use std::fmt;

/// One figure's value in each round.
#[derive(Default)]
pub struct Rounds(Vec<f64>);

impl Rounds {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    /// None if the figure was never measured.
    pub fn median(&self) -> Option<f64> {
        self.quantile(0.5)
    }

    /// The middle half of the rounds lies between these.
    pub fn quartiles(&self) -> Option<(f64, f64)> {
        self.quantile(0.25).zip(self.quantile(0.75))
    }

    /// Divides round by round, which cancels slow changes in the machine's speed.
    pub fn relative_to(&self, baseline: &Self) -> Self {
        Self(self.0.iter().zip(&baseline.0).map(|(value, baseline)| value / baseline).collect())
    }

    fn quantile(&self, share: f64) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let position = sorted.len().checked_sub(1)? as f64 * share;
        let (below, above) = (sorted.get(position.floor() as usize)?, sorted.get(position.ceil() as usize)?);
        Some(below + (above - below) * position.fract())
    }
}

/// Padded, so that it reads as well in a terminal. The first column holds names, and the others figures.
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|&heading| heading.to_owned()).collect()] }
    }

    pub fn row(&mut self, cells: Vec<String>) {
        self.rows.push(cells);
    }

    fn width(&self, column: usize) -> usize {
        self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, row) in self.rows.iter().enumerate() {
            for (column, cell) in row.iter().enumerate() {
                let width = self.width(column);
                if column == 0 { write!(out, "| {cell:<width$} ") } else { write!(out, "| {cell:>width$} ") }?;
            }
            writeln!(out, "|")?;
            if index == 0 {
                for column in 0..row.len() {
                    write!(out, "|{}{}", "-".repeat(self.width(column) + 1), if column == 0 { '-' } else { ':' })?;
                }
                writeln!(out, "|")?;
            }
        }
        Ok(())
    }
}

/// A figure with this many decimals, or a dash where there is none.
pub fn cell(figure: Option<f64>, decimals: usize) -> String {
    figure.map_or_else(|| "–".to_owned(), |figure| format!("{figure:.decimals$}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_round_or_between_the_middle_two() {
        let cases: [(&[f64], _); 3] = [(&[], None), (&[9.0, 1.0, 2.0], Some(2.0)), (&[4.0, 90.0, 1.0, 2.0], Some(3.0))];
        for (values, median) in cases {
            let mut rounds = Rounds::default();
            values.iter().for_each(|&value| rounds.push(value));
            assert_eq!(rounds.median(), median);
        }
    }

    #[test]
    fn ratios_pair_each_round_with_the_same_round_of_the_baseline() {
        let ratios = Rounds(vec![30.0, 10.0, 40.0]).relative_to(&Rounds(vec![10.0, 10.0, 20.0]));
        assert_eq!((ratios.median(), ratios.quartiles()), (Some(2.0), Some((1.5, 2.5))));
    }
}
