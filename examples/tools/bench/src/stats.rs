//! Medians, spreads and percentiles.

/// What the rounds of one measure came to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Summary {
    /// `None` if there are no samples.
    pub fn of(samples: &[f64]) -> Option<Summary> {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (&min, &max) = (sorted.first()?, sorted.last()?);
        let count = sorted.len();
        let median = f64::midpoint(sorted[(count - 1) / 2], sorted[count / 2]);
        Some(Summary { median, min, max })
    }

    /// Half the range, as a fraction of the median.
    pub fn spread(&self) -> f64 {
        if self.median == 0.0 { 0.0 } else { (self.max - self.min) / 2.0 / self.median.abs() }
    }
}

/// The least of the `sorted` values that `per_mille` thousandths of them do not exceed.
pub fn percentile(sorted: &[u64], per_mille: usize) -> Option<u64> {
    let rank = (sorted.len() * per_mille).div_ceil(1000);
    sorted.get(rank.checked_sub(1)?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_order_and_outliers() {
        let summary = Summary::of(&[90.0, 1.0, 2.0]);
        assert_eq!(summary, Some(Summary { median: 2.0, min: 1.0, max: 90.0 }));
        assert_eq!(Summary::of(&[4.0, 1.0, 2.0, 90.0]).unwrap().median, 3.0);
        assert_eq!(Summary::of(&[]), None);
    }

    #[test]
    fn the_spread_is_half_the_range() {
        assert_eq!(Summary::of(&[9.0, 10.0, 13.0]).unwrap().spread(), 0.2);
        assert_eq!(Summary::of(&[7.0]).unwrap().spread(), 0.0);
        assert_eq!(Summary::of(&[0.0, 0.0]).unwrap().spread(), 0.0);
    }

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let values: Vec<u64> = (1..=2000).collect();
        let found = [500, 990, 999, 1000].map(|per_mille| percentile(&values, per_mille));
        assert_eq!(found, [1000, 1980, 1998, 2000].map(Some));
        assert_eq!(percentile(&[3, 8], 999), Some(8));
        assert_eq!(percentile(&[], 500), None);
    }
}
