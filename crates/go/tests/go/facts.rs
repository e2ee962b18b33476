//! The typed tree has all that lowering needs.

use aloop_go::types::Type;
use aloop_go::{Facts, Meaning, Package, Program};
use aloop_go_syntax::{Kind, Name, Node, Tree};

use crate::{Module, messages, programs};

/// Every expression that is evaluated has a final type, and each name, selector, jump and loop has its meaning.
pub fn assert_complete(program: &Program) {
    for package in &program.packages {
        for ((tree, facts), file) in package.files.iter().zip(&package.unit.files) {
            let mut is_skipped = vec![false; tree.node_count()];
            for node in tree.declarations.iter().flat_map(|&declaration| tree.subtree(declaration)) {
                if !is_skipped[node.index()] {
                    let problem =
                        lack(tree, facts, node, |part| tree.subtree(part).for_each(|it| is_skipped[it.index()] = true));
                    assert!(
                        problem.is_none(),
                        "{}: {} at {} {}",
                        file.path.display(),
                        tree.excerpt(node),
                        tree.start(node),
                        problem.unwrap()
                    );
                }
            }
        }
    }
}

/// `skip` takes the parts that are not evaluated.
fn lack(tree: &Tree, facts: &Facts, node: Node, mut skip: impl FnMut(Node)) -> Option<&'static str> {
    use Kind::*;
    let (meaning, ty) = (facts.meaning(node), facts.type_of(node));
    match (tree.kind(node), meaning) {
        (Declaration { keyword, .. }, _) if keyword != aloop_go_syntax::Token::Var => skip(node),
        (Fields { .. }, _)
        | (_, Meaning::Type | Meaning::Builtin(_))
        | (Ident(Name::BLANK) | Paren(_), Meaning::Plain)
            if ty == Type::INVALID || meaning != Meaning::Plain =>
        {
            skip(node)
        }
        (Branch { keyword, .. }, _) => {
            skip(node);
            return (meaning == Meaning::Plain && keyword != aloop_go_syntax::Token::Fallthrough)
                .then_some("has no target");
        }
        (Labeled { label, .. }, _) => skip(label),
        (KeyValue { key, .. }, Meaning::Element(_)) => skip(key),
        (TypeSwitch { header, .. }, _) => {
            if let Define { left, .. } = tree.kind(tree.header(header)[1]?) {
                skip(tree.list(left)[0]);
            }
        }
        (Clause { cases, .. }, _) => {
            tree.list(cases).iter().filter(|&&case| facts.meaning(case) == Meaning::Nil).for_each(|&case| skip(case))
        }
        (Range { .. }, Meaning::Plain) => return Some("does not say what it ranges over"),
        (Ident(_) | Selector { .. } | Literal(_), Meaning::Plain) => return Some("has no meaning"),
        (
            Ident(_)
            | Selector { .. }
            | Literal(_)
            | Composite { .. }
            | Paren(_)
            | Index { .. }
            | Slice { .. }
            | Call { .. }
            | Unary { .. }
            | Binary { .. }
            | Assert { ty: Some(_), .. },
            _,
        ) => {
            match (tree.kind(node), meaning) {
                (Selector { member, .. }, Meaning::Selection(_)) => skip(member),
                (_, Meaning::Constant(_) | Meaning::Use(_) | Meaning::Instance(..)) => skip(node),
                _ => {}
            }
            return (ty == Type::INVALID || ty.is_untyped()).then_some("has no final type");
        }
        _ => {}
    }
    None
}

fn checked(source: &str) -> Program {
    let program = Module::new("1.26").check(source);
    assert_eq!(messages(&program), "");
    program
}

fn own(program: &Program) -> &Package {
    program.packages.iter().find(|package| package.unit.is_named).unwrap()
}

#[test]
fn a_valid_program_has_all_its_facts() {
    let (_, source) = programs().into_iter().find(|(name, _)| name == "valid.txt").unwrap();
    assert_complete(&checked(&source));
}

#[test]
fn variables_are_initialized_after_what_they_mention() {
    let program = checked(
        "package p\nvar a, b = c + f(), 2\nvar c, d = g()\nvar e = 1\nfunc f() int { return T.m(0) }\ntype T int\nfunc (T) m() int { return e }\nfunc g() (int, int)",
    );
    let names = own(&program)
        .initializers
        .iter()
        .flat_map(|it| &it.variables)
        .map(|&it| program.store.object(it).name.as_str());
    assert_eq!(names.collect::<String>(), "bcdea");
}

#[test]
fn constants_are_exact() {
    let cases = [
        ("1 << 100 >> 98", "4"),
        ("0.1 + 0.2 == 0.3", "true"),
        ("float64(0.1) + float64(0.2) == 0.3", "false"),
        ("-7 / 2 * 10 + -7 % 2", "-31"),
        ("^uint8(1)", "254"),
        ("int(real((1 + 2i) * (3 - 1i)))", "5"),
        ("int(0x1p-2 * 1e2)", "25"),
        ("len(`a` + \"\\u00e9\" + string(rune(0x1F600)))", "7"),
        ("unsafe.Sizeof(struct{ a byte; b int32; c struct{} }{})", "12"),
        ("max(1, 'a', 2.0) == 97", "true"),
    ];
    for (expression, value) in cases {
        let program = checked(&format!("package p\nimport `unsafe`\nvar _ unsafe.Pointer\nconst c = {expression}"));
        assert_eq!(
            program.store.constant(own(&program).scope[&Name::new("c")]).unwrap().to_string(),
            value,
            "{expression}"
        );
    }
}

#[test]
fn type_arguments_are_inferred() {
    let declarations = "package p
        func same[T any](...T) T { panic(0) }
        func apply[S ~[]E, E, R any](S, func(E) R) []R { panic(0) }
        func fresh[T any, P interface{ *T; set() }]() P { panic(0) }
        type list []int
        func (*list) set()
        func id[T any](t T) T { return t }";
    let cases = [
        ("same(1, 2.5)", "float64"),
        ("same(1, int8(2))", "int8"),
        ("same([]int{}, list{})", "list"),
        ("same(make(chan int), make(<-chan int))", "<-chan int"),
        ("apply(list{}, id)", "[]int"),
        ("fresh[list]()", "*list"),
    ];
    for (call, ty) in cases {
        let program = checked(&format!("{declarations}\nvar v = {call}"));
        let variable = own(&program).scope[&Name::new("v")];
        assert_eq!(
            program.store.show(program.store.type_of(variable), program.store.object(variable).package),
            ty,
            "{call}"
        );
    }
}
