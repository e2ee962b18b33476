//! Records what each pass does to one function.

use std::sync::{Mutex, PoisonError};

use aloop_ir::Function;

/// A function as a pass left it. The first stage is the input.
#[derive(Debug)]
pub struct Stage {
    pub pass: &'static str,
    pub func: Function,
}

/// Watches the functions of one name, on any number of threads.
#[derive(Debug)]
pub struct Watch {
    name: String,
    histories: Mutex<Vec<Vec<Stage>>>,
}

impl Watch {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), histories: Mutex::default() }
    }

    /// The stages of each function that had the name, in no set order.
    pub fn take(&self) -> Vec<Vec<Stage>> {
        std::mem::take(&mut self.histories.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn wants(&self, func: &Function) -> bool {
        func.name == self.name
    }

    pub(crate) fn record(&self, stages: Vec<Stage>) {
        self.histories.lock().unwrap_or_else(PoisonError::into_inner).push(stages);
    }
}
