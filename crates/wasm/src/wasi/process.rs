//! Arguments, environment, clocks, randomness and exit.

use rustix::rand::GetRandomFlags;
use rustix::time::{ClockId, Timespec};

use super::abi::{Errno, timestamp};
use super::guest::Guest;
use super::poll::time_left;
use super::{Call, Outcome, Stop};

impl Call<'_> {
    pub fn args_get(&mut self, pointers: u32, buffer: u32) -> Outcome {
        write_strings(&mut self.memory, &self.wasi.args, pointers, buffer)
    }

    pub fn args_sizes_get(&mut self, count_out: u32, bytes_out: u32) -> Outcome {
        write_sizes(&mut self.memory, &self.wasi.args, count_out, bytes_out)
    }

    pub fn environ_get(&mut self, pointers: u32, buffer: u32) -> Outcome {
        write_strings(&mut self.memory, &self.wasi.environment, pointers, buffer)
    }

    pub fn environ_sizes_get(&mut self, count_out: u32, bytes_out: u32) -> Outcome {
        write_sizes(&mut self.memory, &self.wasi.environment, count_out, bytes_out)
    }

    pub fn clock_res_get(&mut self, id: u32, out: u32) -> Outcome {
        self.memory.write_u64(out, nanoseconds(rustix::time::clock_getres(clock(id)?)))
    }

    pub fn clock_time_get(&mut self, id: u32, _precision: u64, out: u32) -> Outcome {
        self.memory.write_u64(out, now(clock(id)?))
    }

    pub fn proc_exit(&mut self, code: u32) -> Outcome {
        Err(Stop::Exit(code).into())
    }

    /// A program has no signal handlers, and must not signal its host.
    pub fn proc_raise(&mut self, _signal: u32) -> Outcome {
        Err(Errno::NotSup.into())
    }

    pub fn sched_yield(&mut self) -> Outcome {
        std::thread::yield_now();
        Ok(())
    }

    pub fn random_get(&mut self, buffer: u32, length: u32) -> Outcome {
        let mut rest = self.memory.bytes_mut(buffer, length)?;
        while !rest.is_empty() {
            // Gigabytes take seconds.
            time_left(self.deadline)?;
            let step = rest.len().min(1 << 20);
            let fill = || rustix::rand::getrandom(&mut rest[..step], GetRandomFlags::empty());
            let filled = rustix::io::retry_on_intr(fill)?;
            rest = &mut rest[filled..];
        }
        Ok(())
    }
}

pub(super) fn clock(id: u32) -> Result<ClockId, Errno> {
    let clocks = [ClockId::Realtime, ClockId::Monotonic, ClockId::ProcessCPUTime, ClockId::ThreadCPUTime];
    clocks.get(id as usize).copied().ok_or(Errno::Inval)
}

pub(super) fn now(clock: ClockId) -> u64 {
    nanoseconds(rustix::time::clock_gettime(clock))
}

fn nanoseconds(time: Timespec) -> u64 {
    timestamp(time.tv_sec, time.tv_nsec)
}

/// The number of strings, and their bytes with a NUL after each.
fn sizes(strings: &[Vec<u8>]) -> Result<(u32, u32), Errno> {
    let bytes: usize = strings.iter().map(|string| string.len() + 1).sum();
    Ok((strings.len() as u32, bytes.try_into().map_err(|_| Errno::Overflow)?))
}

fn write_sizes(memory: &mut Guest, strings: &[Vec<u8>], count_out: u32, bytes_out: u32) -> Outcome {
    let (count, bytes) = sizes(strings)?;
    memory.write_u32(count_out, count)?;
    memory.write_u32(bytes_out, bytes)
}

fn write_strings(memory: &mut Guest, strings: &[Vec<u8>], pointers: u32, buffer: u32) -> Outcome {
    let (count, bytes) = sizes(strings)?;
    let slots = memory.array(pointers, count, 4, 4)?;
    let mut next = memory.array(buffer, bytes, 1, 1)?.start;
    for (slot, string) in slots.step_by(4).zip(strings) {
        memory.0[slot..][..4].copy_from_slice(&(next as u32).to_le_bytes());
        memory.0[next..][..string.len()].copy_from_slice(string);
        memory.0[next + string.len()] = 0;
        next += string.len() + 1;
    }
    Ok(())
}
