//! Levels, verification and bisection.

use aloop_ir::{Function, text};
use aloop_opt::{Bisect, Level, Optimizer, Options};

use crate::{optimize, optimizer};

fn foldable() -> Vec<Function> {
    text::parse("aloop-ir 1; fn f() -> (i32) { x = add 1, 2; return x }").unwrap()
}

fn folds(mut optimizer: Optimizer) -> bool {
    optimize(&mut optimizer, &foldable()).unwrap()[0].to_string().contains("return 3")
}

#[test]
fn each_term_holds_work_back() {
    assert!(folds(optimizer("")) && folds(optimizer("name=f,skip=hoist,first=99")));
    assert!(["name=g", "skip=simplify", "first=0"].iter().all(|terms| !folds(optimizer(terms))));
    assert_ne!(folds(optimizer("hash=0")), folds(optimizer("hash=1")));
    assert!(!folds(Optimizer::new(Options { level: Level::O0, ..Options::default() })));
}

#[test]
fn a_bad_term_is_named() {
    for term in ["skip=nothing", "first=x", "hash=012", "hoist"] {
        assert!(format!("first=1,{term}").parse::<Bisect>().unwrap_err().to_string().contains(term));
    }
}

#[test]
fn invalid_input_is_blamed() {
    let mut functions = foldable();
    functions[0][Function::ENTRY].insts.remove(0);
    assert_eq!(optimize(&mut optimizer(""), &functions).unwrap_err().pass, "input");
}
