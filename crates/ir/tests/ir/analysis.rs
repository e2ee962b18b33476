//! Each analysis against its definition, by brute force on random graphs.

use std::collections::BTreeSet;
use std::sync::Arc;

use aloop_ir::analysis::{Cfg, Dominators, LiveMasks, Loops, PostDominators};
use aloop_ir::{Block, Convention, Edge, Function, Signature};
use fastrand::Rng;

fn empty_graph(blocks: u32) -> Function {
    let mut func = Function::new("", Arc::new(Signature::new([], [], Convention::Internal)));
    (1..blocks).for_each(|_| _ = func.add_block());
    func
}

fn graphs() -> impl Iterator<Item = Function> {
    let mut rng = Rng::with_seed(7);
    (0..3000).map(move |_| {
        let (count, reach) = (rng.u32(2..18), rng.u32(1..18));
        let mut func = empty_graph(count);
        for block in 0..count {
            for _ in 0..[0, 1, 1, 2, 2, 2, 2, 3][rng.usize(..8)] {
                let target = Block(rng.u32(block.saturating_sub(reach).max(1)..count.min(block + reach + 1)));
                func[Block(block)].edges.push(Edge { unlikely: rng.u8(..5) == 0, ..target.into() });
            }
        }
        func
    })
}

/// What `start` reaches through blocks that are `allowed`, as it must be itself.
fn reached(func: &Function, start: Block, allowed: impl Fn(Block) -> bool) -> BTreeSet<Block> {
    let (mut seen, mut work) = (BTreeSet::new(), vec![start]);
    while let Some(block) = work.pop() {
        if allowed(block) && seen.insert(block) {
            work.extend(func[block].edges.iter().map(|edge| edge.target));
        }
    }
    seen
}

#[test]
fn order_and_predecessors() {
    let mut cfg = Cfg::default();
    for func in graphs() {
        cfg.compute(&func);
        assert_eq!(BTreeSet::from_iter(cfg.order().iter().copied()), reached(&func, Function::ENTRY, |_| true));
        let mut edges = 0;
        for &block in cfg.order() {
            for from in cfg.predecessors(block) {
                assert_eq!(func[from.block].edges[from.edge as usize].target, block);
                assert!(
                    cfg.rank(from.block) < cfg.rank(block) || reached(&func, block, |_| true).contains(&from.block)
                );
                edges += 1;
            }
        }
        assert_eq!(edges, cfg.order().iter().map(|&block| func[block].edges.len()).sum::<usize>());
    }
}

#[test]
fn dominators() {
    let mut dominators = Dominators::default();
    for func in graphs() {
        let cfg = Cfg::new(&func);
        dominators.compute(&cfg);
        for &upper in cfg.order() {
            let avoiding = reached(&func, Function::ENTRY, |block| block != upper);
            for &lower in cfg.order() {
                assert_eq!(dominators.dominates(upper, lower), !avoiding.contains(&lower));
                let shared = |&block: &Block| dominators.dominates(block, upper) && dominators.dominates(block, lower);
                assert_eq!(Some(dominators.common(upper, lower)), cfg.order().iter().copied().rfind(shared));
            }
            let above: Vec<Block> =
                cfg.order().iter().copied().filter(|&it| it != upper && dominators.dominates(it, upper)).collect();
            assert_eq!(dominators.depth(upper) as usize, above.len());
            assert_eq!(dominators.parent(upper), above.last().copied().unwrap_or(upper));
        }
        assert!(dominators.preorder().windows(2).all(|pair| dominators.dominates(dominators.parent(pair[1]), pair[0])));
    }
}

#[test]
fn post_dominators() {
    let mut post = PostDominators::default();
    for func in graphs() {
        let cfg = Cfg::new(&func);
        post.compute(&func, &cfg);
        let leaves =
            |from, avoided| reached(&func, from, |it| Some(it) != avoided).iter().any(|&it| func[it].edges.is_empty());
        for &earlier in cfg.order() {
            let mut others = Vec::new();
            for &later in cfg.order() {
                let expected = leaves(earlier, None) && !leaves(earlier, Some(later));
                assert_eq!(post.post_dominates(later, earlier), expected);
                others.extend((expected && later != earlier).then_some(later));
            }
            let nearest = others.iter().copied().find(|&near| others.iter().all(|&far| post.post_dominates(far, near)));
            assert_eq!(post.parent(earlier), nearest);
        }
    }
}

/// The loops inside a region are the cycles that remain without its header.
#[test]
fn loops() {
    let mut loops = Loops::default();
    for func in graphs() {
        let cfg = Cfg::new(&func);
        loops.compute(&cfg);
        for region in loops.all().map(Some).chain([None]) {
            let blocks = region.map_or(loops.order(), |outer| &loops.blocks(outer)[1..]);
            let onwards = |from| reached(&func, from, |block| blocks.contains(&block));
            let cycle_of = |from: Block| -> BTreeSet<Block> {
                let later = func[from].edges.iter().flat_map(|edge| onwards(edge.target));
                later.filter(|&block| onwards(block).contains(&from)).collect()
            };
            let expected: BTreeSet<_> = blocks.iter().map(|&it| cycle_of(it)).filter(|it| !it.is_empty()).collect();
            let inner = loops.all().filter(|&inner| loops[inner].parent == region);
            assert_eq!(expected, inner.map(|inner| loops.blocks(inner).iter().copied().collect()).collect());
        }
        for each in loops.all() {
            let from_outside = |&block: &Block| cfg.predecessors(block).iter().any(|p| !loops.contains(each, p.block));
            assert_eq!(loops[each].irreducible, loops.blocks(each)[1..].iter().any(from_outside));
            assert_eq!(loops.is_leaf(each), loops.all().all(|other| loops[other].parent != Some(each)));
        }
        for &block in cfg.order() {
            assert_eq!(loops.depth(block) as usize, loops.all().filter(|&each| loops.contains(each, block)).count());
            for edge in func[block].edges.iter().filter(|edge| loops.rank(edge.target) <= loops.rank(block)) {
                assert!(loops.headed_by(edge.target).is_some_and(|each| loops.contains(each, block)));
            }
        }
    }
}

#[test]
fn liveness() {
    let (mut live, mut rng) = (LiveMasks::default(), Rng::with_seed(3));
    for func in graphs() {
        let cfg = Cfg::new(&func);
        let mut sparse = || -> Vec<u64> { func.blocks.keys().map(|_| rng.u64(..16) & rng.u64(..16)).collect() };
        let (defined, used) = (sparse(), sparse());
        live.reset(func.blocks.len());
        for block in cfg.order().iter().map(|block| block.0 as usize) {
            live.define(block, defined[block]);
            live.use_on_entry(block, used[block]);
        }
        live.solve(|block| cfg.predecessors(Block(block as u32)).iter().map(|from| from.block.0 as usize));
        for (&block, bit) in cfg.order().iter().flat_map(|block| [1, 2, 4, 8].map(|bit| (block, bit))) {
            let has = |masks: &[u64], block: Block| masks[block.0 as usize] & bit != 0;
            let unchanged = reached(&func, block, |it| has(&used, it) || !has(&defined, it));
            assert_eq!(live.live_in(block.0 as usize) & bit != 0, unchanged.iter().any(|&it| has(&used, it)));
        }
    }
}

#[test]
fn a_very_deep_nest_needs_no_stack() {
    let depth = 100_000;
    let mut func = empty_graph(2 * depth + 2);
    for block in 0..=2 * depth {
        func[Block(block)].edges.push(Block(block + 1).into());
        func[Block(block)].edges.extend((block > depth).then(|| Block(2 * depth + 1 - block).into()));
    }
    let cfg = Cfg::new(&func);
    assert_eq!(Loops::new(&cfg).depth(Block(depth)), depth);
    assert_eq!(Dominators::new(&cfg).depth(Block(2 * depth)), 2 * depth);
}
