//! Branches and references to data, which are one instruction when near and several when far.

use super::abi::SCRATCH;
use super::forms::{D, Form};
use super::inst::{Branch, Transfer, field};
use crate::emission::{Assembly, Data, Gap, Label};
use crate::machine::Reg;

pub const JUMP: u32 = 0x1400_0000;
const ADR: u32 = 0x1000_0000;

/// What `adr` and a load of a literal reach.
const NEAR: u32 = 1 << 20;
/// The most that one addition adds.
const STRIDE: u32 = 0xff_f000;
pub const LARGEST_FUNCTION: usize = 64 << 20;
/// Alignment may put data this much further away once the code has shrunk.
const SLACK: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub enum Filling {
    Jump(Label),
    Branch(Branch, Label),
    /// Puts an address in the scratch register.
    Address(Data),
    /// Loads so many bytes into a vector register. It may use the scratch register.
    Literal(Data, Reg, u8),
}

/// The additions that follow `adr` to cover a distance.
fn strides(distance: u32) -> u32 {
    (distance & !(NEAR - 1)).div_ceil(STRIDE)
}

impl Filling {
    /// For data at most so far away.
    fn size_for(self, distance: u32) -> u8 {
        let loads = matches!(self, Self::Literal(..)) && distance >= NEAR;
        4 * (1 + strides(distance) as u8 + u8::from(loads))
    }
}

impl Assembly<Filling> {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.raw(&word.to_le_bytes());
    }

    pub fn jump(&mut self, target: Label) {
        self.gap(4, Filling::Jump(target));
    }

    pub fn branch(&mut self, branch: Branch, target: Label) {
        self.gap(8, Filling::Branch(branch, target));
    }

    pub fn refer(&mut self, filling: Filling) {
        self.gap(filling.size_for(LARGEST_FUNCTION as u32 + SLACK), filling);
    }

    /// Shrinks the gaps in so many rounds, and returns the function and the length of its instructions.
    pub fn settle(&mut self, rounds: u32) -> (Vec<u8>, u32) {
        self.sum_gaps();
        for _ in 0..rounds {
            let (parts, mut may_shrink) = (self.parts(), false);
            for index in 0..self.gaps.len() {
                let Gap { at, filling, .. } = self.gaps[index];
                let start = at + self.shifts[index];
                let size = match filling {
                    Filling::Jump(_) => 4,
                    Filling::Branch(branch, target) => {
                        branch.to(self.label_offset(target).wrapping_sub(start) as i32).map_or(8, |_| 4)
                    }
                    Filling::Address(data) | Filling::Literal(data, ..) => {
                        filling.size_for(self.data_offset(parts, data) as u32 - start + SLACK)
                    }
                };
                self.gaps[index].size = size.min(self.gaps[index].size);
                may_shrink |= size > 4;
            }
            self.sum_gaps();
            if !may_shrink {
                break;
            }
        }
        let parts = self.parts();
        let code = self.write(parts, 0, |code, Gap { size, filling, .. }| {
            let start = code.len() as u32;
            let mut put = |word: u32| code.extend_from_slice(&word.to_le_bytes());
            let jump = |target, from| JUMP | self.label_offset(target).wrapping_sub(from) >> 2 & 0x3ff_ffff;
            let distance = |data| self.data_offset(parts, data) as u32 - start;
            match filling {
                Filling::Jump(target) => put(jump(target, start)),
                Filling::Branch(branch, target) if size == 4 => {
                    put(branch.to(self.label_offset(target).wrapping_sub(start) as i32).expect("gaps only shrink"));
                }
                Filling::Branch(branch, target) => {
                    put(branch.inverse().to(8).expect("it is near"));
                    put(jump(target, start + 4));
                }
                Filling::Address(data) => locate(distance(data), size / 4 - 1, put),
                Filling::Literal(data, to, bytes) if size == 4 => {
                    put(0x1c00_0000 | (bytes.ilog2() - 2) << 30 | distance(data) >> 2 << 5 | field(to, D));
                }
                Filling::Literal(data, to, bytes) => {
                    locate(distance(data), size / 4 - 2, &mut put);
                    put(Transfer::load(bytes.into(), true).at(to, SCRATCH, 0).expect("it has no offset"));
                }
            }
        });
        (code, parts.text_bytes as u32)
    }
}

/// Puts the address of what lies `distance` ahead in the scratch register, with so many additions.
fn locate(distance: u32, additions: u8, mut put: impl FnMut(u32)) {
    put(ADR | (distance % NEAR) >> 2 << 5 | field(SCRATCH, D));
    let mut rest = distance & !(NEAR - 1);
    for _ in 0..additions {
        let stride = rest.min(STRIDE);
        put(Form::AddImm.word(true, &[SCRATCH, SCRATCH], stride >> 12 | 0x1000));
        rest -= stride;
    }
}
