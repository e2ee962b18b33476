//! Thread-local data for JIT code, which the C library knows nothing of. Each thread copies an item at its first use.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ptr;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

/// An imported C function that gives the running thread's copy of some constant data. Its four i64 are the address of
/// [`THREAD_OWNER`], and that data's address, size and alignment.
pub const THREAD_ADDRESS: &str = "aloop.thread_address";
pub const THREAD_OWNER: &str = "aloop.thread_owner";

/// While it lives, so do the copies. After that, each thread frees its own when it next makes one, or ends.
#[derive(Debug, Default)]
pub(super) struct ThreadData(Arc<()>);

impl ThreadData {
    pub(super) fn import(&self, name: &str) -> Option<usize> {
        match name {
            THREAD_ADDRESS => Some(thread_address as *const () as usize),
            THREAD_OWNER => Some(Arc::as_ptr(&self.0).expose_provenance()),
            _ => None,
        }
    }
}

struct Copy {
    /// It also keeps a later owner from getting this one's address.
    owner: Weak<()>,
    _bytes: Vec<u8>,
    address: *mut u8,
}

thread_local! {
    static COPIES: RefCell<FxHashMap<(*const (), *const u8), Copy>> = RefCell::default();
}

unsafe extern "C" fn thread_address(owner: *const (), original: *const u8, size: usize, align: usize) -> *mut u8 {
    COPIES.with_borrow_mut(|copies| {
        if let Some(copy) = copies.get(&(owner, original)) {
            return copy.address;
        }
        copies.retain(|_, copy| copy.owner.strong_count() > 0);
        let mut bytes = vec![0; size + align];
        let address = bytes.as_mut_ptr().map_addr(|start| start.next_multiple_of(align));
        // SAFETY: the running code passes its own data, and an owner that lives as long as that code does.
        let weak = unsafe {
            ptr::copy_nonoverlapping(original, address, size);
            Arc::downgrade(&std::mem::ManuallyDrop::new(Arc::from_raw(owner)))
        };
        copies.insert((owner, original), Copy { owner: weak, _bytes: bytes, address });
        address
    })
}
