//! The timer that signals a thread when its deadline passes, so that generated code need not check for it.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use super::signals;

/// Ignored by default, and rarely used.
pub(super) const SIGNAL: c_int = libc::SIGURG;

/// A signal that finds the thread in the host does nothing, so the timer goes on firing.
const RETRY: Duration = Duration::from_millis(2);

pub(super) struct Timer {
    id: libc::timer_t,
    was_blocked: bool,
}

/// The value that tells our timers from others.
fn mark() -> *mut c_void {
    ptr::from_ref(&signals::TIMER).cast_mut().cast()
}

/// Whether a [`Timer`] sent the signal.
pub(super) fn sent(info: &libc::siginfo_t) -> bool {
    // SAFETY: a timer's signal has a value.
    info.si_code == libc::SI_TIMER && unsafe { info.si_value() }.sival_ptr == mark()
}

impl Timer {
    pub(super) fn start(deadline: Instant) -> io::Result<Self> {
        signals::TIMER.install();
        let mut id = ptr::null_mut();
        // SAFETY: zeros are a valid `sigevent`, and the pointers are to valid structures.
        check(unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = libc::gettid();
            event.sigev_signo = SIGNAL;
            event.sigev_value.sival_ptr = mark();
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id)
        })?;
        let timer = Self { id, was_blocked: change_mask(libc::SIG_UNBLOCK) };
        // A time of zero would disarm the timer.
        let remaining = deadline.saturating_duration_since(Instant::now()).max(Duration::from_nanos(1));
        let times = libc::itimerspec { it_value: timespec(remaining), it_interval: timespec(RETRY) };
        // SAFETY: the timer exists, and `times` is valid.
        check(unsafe { libc::timer_settime(id, 0, &times, ptr::null_mut()) })?;
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is not used again.
        unsafe { libc::timer_delete(self.id) };
        if self.was_blocked {
            change_mask(libc::SIG_BLOCK);
        }
    }
}

/// Blocks or unblocks the signal in this thread, and returns whether it was blocked.
fn change_mask(how: c_int) -> bool {
    // SAFETY: both sets are initialized before they are read.
    unsafe {
        let (mut set, mut old) = (mem::zeroed(), mem::zeroed());
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGNAL);
        libc::pthread_sigmask(how, &set, &mut old);
        libc::sigismember(&old, SIGNAL) == 1
    }
}

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs().try_into().unwrap_or(i64::MAX), tv_nsec: time.subsec_nanos().into() }
}

fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
