//! Webs: block parameters joined with the arguments that they never overlap.
//!
//! A web's members share one slot and aim for one register, so that most edges need no moves.

use aloop_ir::Table;
use smallvec::SmallVec;

use super::liveness::{Liveness, Span};
use crate::flow::{Flow, FlowEdge};
use crate::machine::{Code, VReg};

/// The positions at which a web is live. Spans are added to a short sorted list, which is merged into the long one
/// from time to time, so that a huge web is not copied for every new member.
#[derive(Clone, Debug, Default)]
struct Extent {
    settled: Vec<Span>,
    recent: SmallVec<[Span; 8]>,
}

#[inline]
fn overlaps(sorted: &[Span], span: Span) -> bool {
    sorted.last().is_some_and(|last| last.to > span.from)
        && sorted.get(sorted.partition_point(|other| other.to <= span.from)).is_some_and(|other| other.from < span.to)
}

impl Extent {
    fn overlaps(&self, span: Span) -> bool {
        overlaps(&self.recent, span) || overlaps(&self.settled, span)
    }

    fn spans(&self) -> impl Iterator<Item = Span> {
        self.settled.iter().chain(&self.recent).copied()
    }

    fn len(&self) -> usize {
        self.settled.len() + self.recent.len()
    }

    fn add(&mut self, span: Span) {
        // Members mostly arrive in order, each starting where the one before ended.
        if let Some(last) = self.recent.last_mut().filter(|last| last.to == span.from) {
            last.to = span.to;
            return;
        }
        self.recent.insert(self.recent.partition_point(|other| other.from < span.from), span);
        if self.recent.len().pow(2) > 16 * self.settled.len() + 4096 {
            self.settled.extend(self.recent.drain(..));
            self.settled.sort_by_key(|span| span.from);
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Member {
    /// Towards the member that stands for the web.
    leader: VReg,
    /// The members form a ring.
    next: VReg,
    /// For the leader of several: its index in `extents`.
    extent: u32,
}

const ALONE: u32 = u32::MAX;
/// With more parameters and arguments than this, edges are only told apart as rare or not.
const MOST_RANKED_ARGUMENTS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Webs {
    members: Table<VReg, Member>,
    extents: Vec<Extent>,
    hulls: Vec<Span>,
    edges: Vec<u32>,
}

impl Webs {
    /// With `by_frequency`, the hottest edges are served first.
    pub fn compute(&mut self, code: &Code, flow: &Flow, liveness: &Liveness, by_frequency: bool) {
        self.members.clear();
        self.members.extend(code.vregs.keys().map(|vreg| Member { leader: vreg, next: vreg, extent: ALONE }));
        self.extents.clear();
        self.hulls.clear();
        let mut edges = std::mem::take(&mut self.edges);
        edges.clear();
        edges.extend((0..flow.edges.len() as u32).filter(|&edge| !code.edge_args(edge as usize).is_empty()));
        let is_huge = code.lists.len() > MOST_RANKED_ARGUMENTS;
        if by_frequency || is_huge {
            edges.sort_by_key(|&edge| {
                // Among edges about as hot, short ones first grow each web in order, which is much quicker.
                let FlowEdge { from, to, frequency, cold } = flow.edges[edge as usize];
                let magnitude =
                    if is_huge { u32::from(!cold) } else { frequency.to_bits() >> (f32::MANTISSA_DIGITS - 1) };
                (std::cmp::Reverse(magnitude), from.abs_diff(to) > 4)
            });
        }
        for &edge in &edges {
            let target = flow.edges[edge as usize].to as usize;
            // A long-lived value would draw a result into a saved register, and so cost the early exits a frame.
            let only_returns = by_frequency && flow.outgoing(target).is_empty() && code.block_insts(target).len() <= 2;
            for (&param, &arg) in code.params(target).iter().zip(code.edge_args(edge as usize)) {
                if !(code.is_constant(arg) || only_returns && liveness.crosses_blocks(arg)) {
                    self.try_join(param, arg, liveness);
                }
            }
        }
        // The rings are linked in the order of the values, so that walking one walks through memory.
        for vreg in code.vregs.keys().filter(|_| !edges.is_empty()) {
            let leader = self.find(vreg);
            if leader != vreg {
                self.members[vreg].leader = leader;
                self.members[vreg].next = std::mem::replace(&mut self.members[leader].next, vreg);
            }
        }
        self.edges = edges;
    }

    #[inline]
    fn find(&mut self, mut vreg: VReg) -> VReg {
        while self.members[vreg].leader != vreg {
            self.members[vreg].leader = self.members[self.members[vreg].leader].leader;
            vreg = self.members[vreg].leader;
        }
        vreg
    }

    fn try_join(&mut self, first: VReg, second: VReg, liveness: &Liveness) {
        let (mut large, mut small) = (self.find(first), self.find(second));
        if large == small {
            return;
        }
        let size =
            |vreg| self.extents.get(self.members[vreg].extent as usize).map_or(liveness.spans(vreg).len(), Extent::len);
        if size(large) < size(small) {
            (large, small) = (small, large);
        }
        if self.members[large].extent == ALONE {
            self.members[large].extent = self.extents.len() as u32;
            let spans = liveness.spans(large);
            let (settled, recent) = if spans.len() > 8 { (spans, &[][..]) } else { (&[][..], spans) };
            self.extents.push(Extent { settled: settled.to_vec(), recent: SmallVec::from_slice(recent) });
            self.hulls.push(liveness.hull(large));
        }
        let (into, from) = (self.members[large].extent as usize, self.members[small].extent as usize);
        let joined = match self.extents.get_disjoint_mut([into, from]) {
            Ok([into, from]) => absorb(into, || from.spans()),
            Err(_) => absorb(&mut self.extents[into], || liveness.spans(small).iter().copied()),
        };
        if joined {
            let (hull, added) = (self.hulls[into], self.hull(small, liveness));
            self.hulls[into] = Span { from: hull.from.min(added.from), to: hull.to.max(added.to) };
            self.members[small].leader = large;
        }
    }

    /// The member that stands for the web of `vreg`.
    #[inline]
    pub fn leader(&self, vreg: VReg) -> VReg {
        self.members[vreg].leader
    }

    #[inline]
    pub fn is_alone(&self, vreg: VReg) -> bool {
        self.members[vreg].next == vreg
    }

    pub fn members(&self, first: VReg) -> impl Iterator<Item = VReg> + Clone {
        std::iter::successors(Some(first), move |&member| Some(self.members[member].next).filter(|&next| next != first))
    }

    /// From the first position at which a member is live to the last.
    pub fn hull(&self, leader: VReg, liveness: &Liveness) -> Span {
        self.hulls.get(self.members[leader].extent as usize).copied().unwrap_or_else(|| liveness.hull(leader))
    }
}

fn absorb<I: Iterator<Item = Span>>(into: &mut Extent, spans: impl Fn() -> I) -> bool {
    let apart = !spans().any(|span| into.overlaps(span));
    if apart {
        spans().for_each(|span| into.add(span));
    }
    apart
}
