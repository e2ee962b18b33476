//! The commands for Go source.

pub mod build;
pub mod check;
pub mod fmt;
pub mod test;

use std::io::IsTerminal;
use std::num::NonZeroUsize;

use aloop_go::{Diagnostic, Location};

use crate::failure::{Failure, say};

#[derive(clap::Args)]
struct Threads {
    /// The threads to work on [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Threads {
    fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Failure> {
        Ok(aloop_go::thread_pool(self.jobs.map_or(0, NonZeroUsize::get))?.install(work))
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        if diagnostic.location.is_none() {
            return Self::general(printable(&diagnostic.to_string()));
        }
        report(&diagnostic);
        Self::silent(1)
    }
}

/// On a terminal, the source line follows with a mark under the place.
fn report(diagnostic: &Diagnostic) {
    say!("{}", printable(&diagnostic.to_string()));
    if let Some(Location { source: Some((before, after)), .. }) = &diagnostic.location
        && std::io::stderr().is_terminal()
    {
        let before = printable(before).replace('\t', "    ");
        let width = unicode_width::UnicodeWidthStr::width(before.as_str());
        say!("    {before}{}\n    {:width$}^", printable(after), "");
    }
}

fn printable(text: &str) -> String {
    text.replace(|char: char| char.is_control() && !matches!(char, '\n' | '\t'), "\u{fffd}")
}
