//! Damaged programs give errors with positions, never a panic, and the formatter keeps all that it is given.

use aloop_go_syntax::{Kind, Mode, Tree, parse};
use fastrand::Rng;

use crate::{Module, POOL, facts, programs};

const SEEDS: u64 = 4000;
const INSERTIONS: &[&[u8]] = &[
    b"(", b")", b"[", b"]", b"{", b"}", b",", b"\n", b"\n\n", b";", b"*", b"...", b"`", b"\"", b"\xff", b"\0", b"/*",
    b"/* c */", b"// c\n", b"/*\n*/", b"\r",
];

/// Most changes put one part of the tree in place of another of its kind, so that the checker is reached.
fn mutated(rng: &mut Rng, source: &[u8]) -> Vec<u8> {
    let tree = parse(source.to_vec(), Mode::Layout);
    let nodes: Vec<_> = tree.nodes().collect();
    let [Some(&target), Some(&other)] = [(); 2].map(|()| rng.choice(&nodes)) else { return source.to_vec() };
    let kind = |node| std::mem::discriminant(&tree.kind(node));
    let alike: Vec<_> = nodes.iter().copied().filter(|&node| kind(node) == kind(target)).collect();
    let (start, end) = (tree.start(target) as usize, tree.end(target) as usize);
    let (from, middle) = match rng.u32(..10) {
        0 => (end, *rng.choice(INSERTIONS).unwrap()),
        1 => (start, &b""[..]),
        2..5 => (start, tree.text(other)),
        _ => (start, tree.text(rng.choice(alike).unwrap())),
    };
    [&source[..from], middle, &source[end..]].concat()
}

/// The shape of the tree and the text of its names, without what formatting may drop or reorder.
fn meaning(tree: &Tree) -> Vec<(std::mem::Discriminant<Kind>, &[u8])> {
    let nodes = tree.declarations.iter().flat_map(|&declaration| match tree.kind(declaration) {
        Kind::Declaration { keyword: aloop_go_syntax::Token::Import, .. } => None,
        _ => Some(tree.subtree(declaration)),
    });
    let kept =
        nodes.flatten().filter(|&node| !matches!(tree.kind(node), Kind::Paren(_) | Kind::Empty | Kind::Fields { .. }));
    kept.map(|node| (std::mem::discriminant(&tree.kind(node)), if tree.is_ident(node) { tree.text(node) } else { &[] }))
        .collect()
}

fn words_in_comments(tree: &Tree) -> usize {
    tree.comments.iter().flat_map(|&comment| tree.slice(comment)).filter(|byte| byte.is_ascii_alphabetic()).count()
}

#[test]
fn damaged_programs_are_checked_and_formatted() {
    let percent = std::env::var("ALOOP_SEEDS_PERCENT").map_or(100, |percent| percent.parse().unwrap());
    let (programs, module, seeds) = (programs(), Module::new("1.26"), SEEDS * percent / 100);
    let mut parsed = 0;
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let original = rng.choice(&programs).unwrap().1.clone().into_bytes();
        let source = (0..rng.u32(1..5)).fold(original, |source, _| mutated(&mut rng, &source));
        let survived = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let program = module.check(&source);
            assert!(program.diagnostics.iter().all(|it| it.location.is_some()));
            if program.diagnostics.is_empty() {
                facts::assert_complete(&program);
            }
            let Ok(formatted) = POOL.install(|| aloop_go_format::format(&source)) else { return 0 };
            let [before, after] = [source.clone(), formatted].map(|text| parse(text, Mode::Layout));
            assert_eq!(after.errors, []);
            assert!(meaning(&before) == meaning(&after) && words_in_comments(&before) == words_in_comments(&after));
            1
        }));
        parsed += survived.unwrap_or_else(|_| panic!("seed {seed}:\n{}", String::from_utf8_lossy(&source)));
    }
    assert!(parsed > seeds / 4, "only {parsed} programs reached the checker");
}
