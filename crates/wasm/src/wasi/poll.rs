//! Waiting for clocks and descriptors, never past the deadline.

use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::time::ClockId;

use super::abi::{Errno, Filetype, Rights};
use super::descriptor::{Descriptor, Descriptors, Object};
use super::process::{clock, now};
use super::{Call, Outcome, Stop};

const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;
/// Bounds the host memory that one call takes.
const MAX_SUBSCRIPTIONS: u32 = 1 << 16;

/// What a subscription waits for.
enum Awaited<'a> {
    /// It has its answer already.
    Nothing(Errno),
    /// A time since the call began.
    Delay(Duration),
    /// An index into the list that is polled.
    Descriptor(usize, &'a Descriptor),
}

impl Call<'_> {
    pub fn poll_oneoff(&mut self, subscriptions: u32, events: u32, count: u32, count_out: u32) -> Outcome {
        let input = self.memory.array(subscriptions, count, 48, 8)?;
        self.memory.array(events, count, 32, 8)?;
        if count == 0 || count > MAX_SUBSCRIPTIONS {
            return Err(Errno::Inval.into());
        }
        let (mut polled, mut subscribed) = (Vec::new(), Vec::new());
        for record in self.memory.0[input].as_chunks::<8>().0.chunks_exact(6) {
            let [userdata, kind, subject, time, _precision, flags] =
                std::array::from_fn(|index| u64::from_le_bytes(record[index]));
            let awaited = match kind as u8 {
                CLOCK => await_clock(subject as u32, time, flags as u16),
                FD_READ => await_descriptor(&self.wasi.descriptors, subject as u32, PollFlags::IN, &mut polled),
                FD_WRITE => await_descriptor(&self.wasi.descriptors, subject as u32, PollFlags::OUT, &mut polled),
                _ => return Err(Errno::Inval.into()),
            };
            subscribed.push((userdata, kind as u8, awaited.unwrap_or_else(Awaited::Nothing)));
        }

        let start = Instant::now();
        let delays = subscribed.iter().filter_map(|(_, _, awaited)| match awaited {
            Awaited::Nothing(_) => Some(Duration::ZERO),
            Awaited::Delay(delay) => Some(*delay),
            Awaited::Descriptor(..) => None,
        });
        wait(&mut polled, delays.min().map(|delay| start + delay), self.deadline)?;

        let elapsed = start.elapsed();
        let mut records = Vec::new();
        for (userdata, kind, awaited) in subscribed {
            let (error, bytes, hung_up) = match awaited {
                Awaited::Nothing(Errno::Success) => (Errno::Success, 1, false),
                Awaited::Nothing(error) => (error, 0, false),
                Awaited::Delay(delay) if delay <= elapsed => (Errno::Success, 0, false),
                Awaited::Descriptor(index, descriptor) if !polled[index].revents().is_empty() => {
                    let bytes = if kind == FD_READ { readable_bytes(descriptor).unwrap_or(0) } else { 1 };
                    (Errno::Success, bytes, polled[index].revents().intersects(PollFlags::HUP | PollFlags::ERR))
                }
                _ => continue,
            };
            records
                .extend([userdata, error as u64 | u64::from(kind) << 16, bytes, hung_up.into()].map(u64::to_le_bytes));
        }
        self.memory.write(events, &records)?;
        self.memory.write_u32(count_out, records.len() as u32 / 4)
    }
}

fn await_clock(id: u32, time: u64, flags: u16) -> Result<Awaited<'static>, Errno> {
    let clock = clock(id)?;
    let delay = match flags {
        // A program that waits uses no processor time.
        _ if !matches!(clock, ClockId::Realtime | ClockId::Monotonic) => return Err(Errno::NotSup),
        0 => time,
        1 => time.saturating_sub(now(clock)),
        _ => return Err(Errno::Inval),
    };
    Ok(Awaited::Delay(Duration::from_nanos(delay)))
}

fn await_descriptor<'a>(
    descriptors: &'a Descriptors,
    fd: u32,
    direction: PollFlags,
    polled: &mut Vec<PollFd<'a>>,
) -> Result<Awaited<'a>, Errno> {
    let descriptor = descriptors.get(fd)?;
    let right = if direction == PollFlags::IN { Rights::FD_READ } else { Rights::FD_WRITE };
    descriptor.require(right | Rights::POLL_FD_READWRITE)?;
    let Object::Host(file) = &descriptor.object else { return Ok(Awaited::Nothing(Errno::Success)) };
    polled.push(PollFd::new(file, direction));
    Ok(Awaited::Descriptor(polled.len() - 1, descriptor))
}

fn readable_bytes(descriptor: &Descriptor) -> Result<u64, Errno> {
    let file = descriptor.file(Rights::empty())?;
    if descriptor.filetype == Filetype::RegularFile {
        Ok(file.metadata()?.len().saturating_sub(rustix::fs::tell(file)?))
    } else {
        Ok(rustix::io::ioctl_fionread(file)?)
    }
}

/// Stops the program if it has none.
pub(super) fn time_left(deadline: Option<Instant>) -> Result<Option<Duration>, Stop> {
    deadline.map(|deadline| deadline.checked_duration_since(Instant::now()).ok_or(Stop::Deadline)).transpose()
}

/// Returns true when a descriptor is ready, or false at `until`.
pub(super) fn wait(polled: &mut [PollFd], until: Option<Instant>, deadline: Option<Instant>) -> Outcome<bool> {
    loop {
        let wanted = until.map(|until| until.saturating_duration_since(Instant::now()));
        let timeout = wanted.into_iter().chain(time_left(deadline)?).min();
        match rustix::event::poll(polled, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref()) {
            Ok(0) if until.is_some_and(|until| until <= Instant::now()) => return Ok(false),
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            Ok(_) => return Ok(true),
            Err(error) => return Err(error.into()),
        }
    }
}
