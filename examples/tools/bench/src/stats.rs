//! Medians, and the comparison of two servers.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

const CONFIDENCE: f64 = 0.95;
/// A ratio this near to 1 is a tie, however sure it is.
pub const TIE_MARGIN: f64 = 0.02;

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

/// One server's figure over another's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub estimate: f64,
    /// The 95% confidence interval. One round has none.
    pub interval: Option<(f64, f64)>,
}

impl Ratio {
    /// Each round gives one ratio, so a machine that slows down for a round slows both its sides.
    /// The interval is Student's t on the logarithms, in which half and double are equally far.
    pub fn paired(ours: &[f64], theirs: &[f64]) -> Option<Ratio> {
        let logs: Vec<f64> = ours.iter().zip(theirs).map(|(a, b)| (a / b).ln()).collect();
        if logs.is_empty() {
            return None;
        }
        if !logs.iter().all(|log| log.is_finite()) {
            return Some(Ratio::with_zeros(ours.mean(), theirs.mean()));
        }
        let (mean, rounds) = ((&logs).mean(), logs.len() as f64);
        let interval = StudentsT::new(0.0, 1.0, rounds - 1.0).ok().map(|t| {
            let reach = t.inverse_cdf(0.5 + CONFIDENCE / 2.0) * (&logs).std_dev() / rounds.sqrt();
            ((mean - reach).exp(), (mean + reach).exp())
        });
        Some(Ratio { estimate: mean.exp(), interval })
    }

    /// Zero has no logarithm, and a server can make no allocations at all.
    fn with_zeros(ours: f64, theirs: f64) -> Ratio {
        Ratio { estimate: if ours == theirs { 1.0 } else { ours / theirs }, interval: None }
    }

    /// Whether the two sides cannot be told apart, or differ by too little to matter.
    pub fn is_tie(&self) -> bool {
        (self.estimate - 1.0).abs() < TIE_MARGIN
            || self.interval.is_some_and(|(low, high)| (low..=high).contains(&1.0))
    }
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
    fn the_interval_agrees_with_a_table_of_t() {
        // The logarithms have mean 2 and deviation 1. With two degrees of freedom, t is 4.3027.
        let ratio = Ratio::paired(&[1.0, 2.0, 3.0].map(f64::exp), &[1.0; 3]).unwrap();
        let (low, high) = ratio.interval.unwrap();
        let reach = 4.3027 / 3_f64.sqrt();
        for (found, wanted) in [(ratio.estimate, 2.0), (low, 2.0 - reach), (high, 2.0 + reach)] {
            assert!((found.ln() - wanted).abs() < 1e-3, "{ratio:?}");
        }
    }

    #[test]
    fn pairing_sees_through_drift_that_both_sides_share() {
        let theirs = [10.0, 20.0, 40.0, 15.0];
        assert!(!Ratio::paired(&[9.0, 18.2, 35.8, 13.4], &theirs).unwrap().is_tie());
        assert!(Ratio::paired(&[18.2, 35.8, 13.4, 9.0], &theirs).unwrap().is_tie());
    }

    #[test]
    fn a_small_difference_is_a_tie_however_sure() {
        let is_tie = |ours: &[f64]| Ratio::paired(ours, &[100.0; 3]).unwrap().is_tie();
        assert!(is_tie(&[99.0]) && is_tie(&[101.0; 3]));
        assert!(!is_tie(&[97.0]) && !is_tie(&[103.0; 3]));
    }

    #[test]
    fn zeros_and_single_rounds_have_no_interval() {
        let ratio = |ours, theirs| Ratio::paired(&[ours], &[theirs]).unwrap();
        assert_eq!(ratio(0.0, 0.0), Ratio { estimate: 1.0, interval: None });
        assert_eq!(ratio(0.0, 3.0), Ratio { estimate: 0.0, interval: None });
        assert_eq!(ratio(3.0, 0.0), Ratio { estimate: f64::INFINITY, interval: None });
        assert_eq!(ratio(1.0, 2.0).interval, None);
        assert_eq!(Ratio::paired(&[1.0], &[]), None);
    }
}
