//! Time spent in each pass.

use std::time::{Duration, Instant};

/// Totals by pass name, in order of first use. The default measures nothing and costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    enabled: bool,
    totals: Vec<(&'static str, Duration)>,
}

impl Timings {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, totals: Vec::new() }
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    #[inline]
    pub fn measure<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = self.enabled.then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.add(name, start.elapsed());
        }
        result
    }

    pub fn add(&mut self, name: &'static str, time: Duration) {
        // Comparing addresses first keeps the measuring of tiny functions cheap.
        let same = self.totals.iter().position(|(known, _)| std::ptr::eq(*known, name));
        match same.or_else(|| self.totals.iter().position(|(known, _)| *known == name)) {
            Some(index) => self.totals[index].1 += time,
            None => self.totals.push((name, time)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for &(name, time) in &other.totals {
            self.add(name, time);
        }
    }

    pub fn totals(&self) -> &[(&'static str, Duration)] {
        &self.totals
    }
}
