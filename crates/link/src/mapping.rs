//! Address space and symbols from the operating system. No page is ever writable and executable at once.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;

/// A multiple of the page size of every supported system.
pub const PAGE_BYTES: usize = 64 << 10;

unsafe extern "C" {
    /// From the compiler's support library: makes what was written visible to instruction fetch.
    fn __clear_cache(start: *mut u8, end: *mut u8);
}

/// Reserved address space, of which one range can be read and written. Touching the rest faults.
#[derive(Debug)]
pub struct Mapping {
    address: usize,
    len: usize,
    open: Range<usize>,
}

impl Mapping {
    /// Reserves at least `len` bytes, none of them open. The range that opens will begin at the offset `guard`, a
    /// multiple of [`PAGE_BYTES`].
    pub fn reserve(len: usize, guard: usize) -> io::Result<Self> {
        Self::map(len, guard, libc::PROT_NONE)
    }

    /// Zeroed, open memory of at least `len` bytes.
    pub fn writable(len: usize) -> io::Result<Self> {
        let mut mapping = Self::map(len, 0, libc::PROT_READ | libc::PROT_WRITE)?;
        mapping.open.end = mapping.len;
        Ok(mapping)
    }

    /// Turns the first `len` open bytes, a multiple of [`PAGE_BYTES`], into code. They are no longer open.
    pub fn make_executable(&mut self, len: usize) -> io::Result<()> {
        assert!(len <= self.open.len() && len.is_multiple_of(PAGE_BYTES));
        let code = self.pointer(self.open.start);
        // SAFETY: the range is open memory of this mapping.
        unsafe { __clear_cache(code, code.add(len)) };
        self.open.start += len;
        self.protect(self.open.start - len..self.open.start, libc::PROT_READ | libc::PROT_EXEC)
    }

    fn map(len: usize, guard: usize, protection: i32) -> io::Result<Self> {
        let len = len.max(1).checked_next_multiple_of(PAGE_BYTES).ok_or(io::ErrorKind::OutOfMemory)?;
        assert!(guard <= len && guard.is_multiple_of(PAGE_BYTES));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping, placed by the system, overlaps nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { address: start.expose_provenance(), len, open: guard..guard })
    }

    /// Zeroed, open memory of at least `len` bytes above `guard` bytes that fault.
    pub fn guarded(len: usize, guard: usize) -> io::Result<Self> {
        let mut mapping = Self::reserve(len.saturating_add(guard), guard)?;
        mapping.extend(mapping.len - guard)?;
        Ok(mapping)
    }

    /// Opens `more` zeroed bytes, a multiple of [`PAGE_BYTES`], after those that are open.
    pub fn extend(&mut self, more: usize) -> io::Result<()> {
        if more > self.len - self.open.end {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.protect(self.open.end..self.open.end + more, libc::PROT_READ | libc::PROT_WRITE)?;
        self.open.end += more;
        Ok(())
    }

    /// Asks for huge pages wherever one fits the open range. It is only a hint, which the system may ignore.
    pub fn prefer_huge_pages(&mut self) {
        // SAFETY: the range is this mapping, and the advice changes no contents.
        unsafe { libc::madvise(self.pointer(0).cast(), self.len, libc::MADV_HUGEPAGE) };
    }

    fn protect(&mut self, range: Range<usize>, protection: i32) -> io::Result<()> {
        // Linux accepts an empty range, but qemu-user does not.
        if range.is_empty() {
            return Ok(());
        }
        // SAFETY: the range is within this mapping, and `&mut self` shows that no slice of it is alive.
        match unsafe { libc::mprotect(self.pointer(range.start).cast(), range.len(), protection) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn pointer(&self, offset: usize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address + offset)
    }

    /// The addresses of the whole reservation.
    #[inline]
    pub fn reserved(&self) -> Range<usize> {
        self.address..self.address + self.len
    }

    /// The addresses that can be read and written.
    #[inline]
    pub fn open(&self) -> Range<usize> {
        self.address + self.open.start..self.address + self.open.end
    }

    #[inline]
    fn is_open(&self, address: usize, len: usize) -> bool {
        let open = self.open();
        open.start <= address && address <= open.end && len <= open.end - address
    }

    /// The bytes at an address, if all of them are open.
    #[inline]
    pub fn bytes(&self, address: usize, len: usize) -> Option<&[u8]> {
        // SAFETY: open bytes are initialized, and stay mapped while `self` is borrowed.
        self.is_open(address, len)
            .then(|| unsafe { std::slice::from_raw_parts(self.pointer(address - self.address), len) })
    }

    #[inline]
    pub fn bytes_mut(&mut self, address: usize, len: usize) -> Option<&mut [u8]> {
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        self.is_open(address, len)
            .then(|| unsafe { std::slice::from_raw_parts_mut(self.pointer(address - self.address), len) })
    }

    /// The native word at an address, if it is open.
    #[inline]
    pub fn word(&self, address: usize) -> Option<usize> {
        self.bytes(address, size_of::<usize>())?.try_into().ok().map(usize::from_ne_bytes)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows it.
        unsafe { libc::munmap(self.pointer(0).cast(), self.len) };
    }
}

/// Machine code that can run and cannot be written.
#[derive(Debug)]
pub struct ExecutableMemory(Mapping);

impl ExecutableMemory {
    pub fn new(code: &[u8]) -> io::Result<Self> {
        let mut mapping = Mapping::writable(code.len())?;
        mapping.prefer_huge_pages();
        mapping.bytes_mut(mapping.address, code.len()).expect("the mapping was made to fit").copy_from_slice(code);
        mapping.make_executable(mapping.len)?;
        Ok(Self(mapping))
    }

    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        self.0.reserved()
    }
}

/// The address of a function or data that this process's libraries or the C maths library define.
pub fn system_symbol(name: &str) -> Option<usize> {
    // SAFETY: the maths library runs nothing as it loads, and it is never closed.
    static MATHS: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY) as usize });
    let name = CString::new(name).ok()?;
    // SAFETY: the library is open or null, which stands for the whole process, and the name ends in a NUL.
    let find = |library| Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|address| !address.is_null());
    find(libc::RTLD_DEFAULT).or_else(|| find(*MATHS as *mut _)).map(|address| address.expose_provenance())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_open_bytes_are_lent() {
        let mut mapping = Mapping::reserve(3 * PAGE_BYTES, PAGE_BYTES).unwrap();
        let start = mapping.open().start;
        assert_eq!(mapping.bytes(start, 1), None);
        mapping.extend(PAGE_BYTES).unwrap();
        mapping.bytes_mut(start + PAGE_BYTES - 8, 8).unwrap().fill(0xff);
        assert_eq!(mapping.word(start + PAGE_BYTES - 8), Some(usize::MAX));
        assert_eq!(mapping.word(start + PAGE_BYTES - 7), None);
        assert_eq!(mapping.bytes(start - 1, 1), None);
        assert_eq!(mapping.bytes(start, usize::MAX), None);
        assert!(mapping.extend(2 * PAGE_BYTES).is_err());
    }
}
