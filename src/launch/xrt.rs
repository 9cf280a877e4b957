//! XRT's devices, kernels, buffers and commands, through the functions of its C API.
//!
//! A card from `load` uses XRT's own functions. A card from `load_native` uses functions of the same
//! form in `shim.cpp`, because the C API cannot use the hardware context that an NPU needs.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use nix::errno::Errno;

/// The result of a call into XRT. The error is the cause, in XRT's words where it gives any.
pub(crate) type XrtResult<T> = Result<T, String>;

pub(super) type Raw = *mut c_void;
pub(super) type Close = unsafe extern "C" fn(Raw) -> c_int;

/// The functions. Each one that fails returns null or a negative number. `shim.cpp` has this table in
/// the same order.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Calls {
    pub open_kernel: unsafe extern "C" fn(Raw, *const u8, *const c_char) -> Raw,
    pub close_kernel: Close,
    pub memory_group: unsafe extern "C" fn(Raw, c_int) -> c_int,
    pub allocate: unsafe extern "C" fn(Raw, usize, u64, u32) -> Raw,
    pub free: Close,
    pub map: unsafe extern "C" fn(Raw) -> Raw,
    pub address: unsafe extern "C" fn(Raw) -> u64,
    pub sync: unsafe extern "C" fn(Raw, c_int, usize, usize) -> c_int,
    pub open_run: unsafe extern "C" fn(Raw) -> Raw,
    pub close_run: Close,
    pub set_value: unsafe extern "C" fn(Raw, c_int, *const u8, usize) -> c_int,
    pub start: unsafe extern "C" fn(Raw) -> c_int,
    pub state: unsafe extern "C" fn(Raw) -> c_int,
    pub wait: unsafe extern "C" fn(Raw) -> c_int,
    /// Gives the words that the driver gets for a run.
    pub packet: unsafe extern "C" fn(Raw) -> *mut u32,
    /// Sets a buffer as an argument and names it to the driver, as an NPU needs.
    pub bind: Option<unsafe extern "C" fn(Raw, c_int, Raw) -> c_int>,
    /// Opens an NPU's kernel with the instructions in an ELF, which is given by its bytes.
    pub open_kernel_with_elf:
        Option<unsafe extern "C" fn(Raw, *const c_char, *const u8, usize) -> Raw>,
    /// Gives the message of this thread's last failure. XRT's own functions only log theirs, and often
    /// leave `errno` as it was.
    pub last_failure: Option<unsafe extern "C" fn() -> *const c_char>,
}

impl Calls {
    /// Returns the cause of the call that has just failed on this thread.
    pub(super) fn failure(&self) -> String {
        match self.last_failure {
            // SAFETY: the shim returns a string that lasts until this thread's next call.
            Some(message) => unsafe { CStr::from_ptr(message()) }.to_string_lossy().into_owned(),
            None => "XRT has logged the cause, by default on standard error".into(),
        }
    }

    pub(super) fn check(&self, status: c_int) -> XrtResult<()> {
        if status == 0 { Ok(()) } else { Err(self.failure()) }
    }

    /// Takes over an object that a call has just returned.
    pub(super) fn own(&self, raw: Raw, close: Close) -> XrtResult<Handle> {
        NonNull::new(raw).map(|raw| Handle { raw, close }).ok_or_else(|| self.failure())
    }
}

/// An object of XRT, with the function that frees it.
#[derive(Debug)]
pub(super) struct Handle {
    raw: NonNull<c_void>,
    close: Close,
}

// SAFETY: XRT's devices, kernels and buffers may be used from any thread. A run is used by one
// thread at a time, through `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub(super) fn raw(&self) -> Raw {
        self.raw.as_ptr()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the function is the one for this kind of object, and it is called once.
        unsafe { (self.close)(self.raw()) };
    }
}

/// A device that holds a binary.
#[derive(Debug)]
pub(crate) struct Device {
    pub(super) calls: &'static Calls,
    pub(super) handle: Handle,
    pub(super) binary_uuid: [u8; 16],
}

/// Where a buffer's memory is. The numbers are XRT's flags.
#[derive(Debug, Clone, Copy)]
pub(super) enum Placement {
    /// In a bank of the device, with a copy on the host.
    Device = 0,
    /// In the host's own memory, which the device reaches.
    Host = 1 << 29,
    /// Where an NPU reads its instructions from.
    Instructions = 1 << 24,
}

impl Placement {
    pub(super) fn in_banks(banks: &[String]) -> Self {
        if banks.iter().any(|bank| bank.starts_with("HOST")) { Self::Host } else { Self::Device }
    }
}

/// A kernel on some of its units.
#[derive(Debug)]
pub(super) struct Kernel {
    handle: Handle,
    pub device: Arc<Device>,
}

impl Kernel {
    /// `name` may choose units, as in `vadd:{vadd_1,vadd_2}`.
    pub(super) fn open(device: &Arc<Device>, name: &str) -> XrtResult<Self> {
        let Device { calls, handle, binary_uuid } = &**device;
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the device is alive, and XRT reads the UUID and the name only during the call.
        let raw = unsafe { (calls.open_kernel)(handle.raw(), binary_uuid.as_ptr(), name.as_ptr()) };
        Ok(Self { handle: calls.own(raw, calls.close_kernel)?, device: Arc::clone(device) })
    }

    pub(super) fn open_with_elf(device: &Arc<Device>, name: &str, elf: &[u8]) -> XrtResult<Self> {
        let Device { calls, handle, .. } = &**device;
        let open = calls.open_kernel_with_elf.ok_or("its C API serves no NPU")?;
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the device is alive, and the shim reads the name and the bytes only during the call.
        let raw = unsafe { open(handle.raw(), name.as_ptr(), elf.as_ptr(), elf.len()) };
        Ok(Self { handle: calls.own(raw, calls.close_kernel)?, device: Arc::clone(device) })
    }

    /// Returns XRT's number for the banks that the argument of this index is wired to.
    pub(super) fn memory_group(&self, argument: u64) -> XrtResult<u32> {
        let calls = self.device.calls;
        // SAFETY: the kernel is alive.
        let group = unsafe { (calls.memory_group)(self.handle.raw(), argument as c_int) };
        u32::try_from(group).map_err(|_| calls.failure())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    ToDevice = 0,
    FromDevice = 1,
}

/// A buffer, with its side on the host mapped.
pub(super) struct Memory {
    handle: Handle,
    /// The first byte on the host, which starts a page.
    pub mapped: *mut u8,
    /// The first byte as the device addresses it.
    pub address: u64,
    pub size: usize,
    device: Arc<Device>,
}

// SAFETY: the mapping belongs to the handle, and `Storage` guards each use of it.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub(super) fn allocate(
        device: &Arc<Device>,
        size: usize,
        placement: Placement,
        group: u32,
    ) -> XrtResult<Self> {
        let calls = device.calls;
        // SAFETY: the device is alive.
        let raw = unsafe { (calls.allocate)(device.handle.raw(), size, placement as u64, group) };
        let handle = calls.own(raw, calls.free)?;
        // SAFETY: the buffer is alive.
        let (mapped, address) = unsafe { ((calls.map)(raw), (calls.address)(raw)) };
        if mapped.is_null() || address == u64::MAX {
            return Err(calls.failure());
        }
        Ok(Self { handle, mapped: mapped.cast(), address, size, device: Arc::clone(device) })
    }

    /// Copies a range of bytes between the mapping and the device.
    pub(super) fn sync(&self, direction: Direction, offset: usize, size: usize) -> XrtResult<()> {
        let calls = self.device.calls;
        // XRT 2.25 drops the driver's answer, so only `errno` shows a failure. XRT's own logging may
        // set that once as it starts, so a transfer has failed only if it does so twice.
        for _ in 0..2 {
            Errno::clear();
            // SAFETY: the buffer is alive, and the driver checks the range.
            calls.check(unsafe {
                (calls.sync)(self.handle.raw(), direction as c_int, size, offset)
            })?;
            if Errno::last_raw() == 0 {
                return Ok(());
            }
        }
        Err(Errno::last().desc().into())
    }
}

/// The state of a command that has succeeded. All the states are in XRT's `ert.h`.
const COMPLETED: c_int = 4;

/// One command for a compute unit. It can be started again once it has completed.
pub(super) struct Command {
    handle: Handle,
    calls: &'static Calls,
    /// The bytes that each argument was last set to, by its index. Most runs change few of them.
    values: BTreeMap<u64, Vec<u8>>,
    /// Whether a wait has seen its last start complete.
    has_completed: bool,
}

impl Command {
    /// The caller keeps the kernel for as long as the command lives.
    pub(super) fn new(kernel: &Kernel) -> XrtResult<Self> {
        let calls = kernel.device.calls;
        // SAFETY: the kernel is alive.
        let raw = unsafe { (calls.open_run)(kernel.handle.raw()) };
        Ok(Self {
            handle: calls.own(raw, calls.close_run)?,
            calls,
            values: BTreeMap::new(),
            has_completed: false,
        })
    }

    /// Sets an argument's registers. XRT reads whole words, and no more than the argument has.
    pub(super) fn set_value(&mut self, argument: u64, bytes: &[u8]) -> XrtResult<()> {
        assert!(bytes.len().is_multiple_of(4));
        if self.values.get(&argument).is_some_and(|held| held == bytes) {
            return Ok(());
        }
        let run = self.handle.raw();
        // SAFETY: the run is alive, and XRT copies the bytes during the call.
        let status =
            unsafe { (self.calls.set_value)(run, argument as c_int, bytes.as_ptr(), bytes.len()) };
        self.calls.check(status)?;
        self.values.insert(argument, bytes.to_vec());
        Ok(())
    }

    /// Has each argument set again, even to the value that it was last given.
    pub(super) fn forget_values(&mut self) {
        self.values.clear();
    }

    pub(super) fn bind(&mut self, argument: u64, memory: &Memory) -> XrtResult<()> {
        let bind = self.calls.bind.ok_or("its C API serves no NPU")?;
        self.values.remove(&argument);
        // SAFETY: both are alive, and belong to one device.
        self.calls.check(unsafe { bind(self.handle.raw(), argument as c_int, memory.handle.raw()) })
    }

    /// Sets a register that is no argument, for which XRT has no call.
    pub(super) fn set_register(&mut self, offset: u64, word: u32) -> XrtResult<()> {
        // SAFETY: the run is alive.
        let packet = unsafe { (self.calls.packet)(self.handle.raw()) };
        if packet.is_null() {
            let cause = "xclmatch does not know how to set work sizes through the C API of this \
                         release; load the card with `load_native`, or use its OpenCL handles";
            return Err(cause.into());
        }
        // SAFETY: a packet starts with its header, which counts the words after it. Those are the
        // masks of the units and then the registers.
        unsafe {
            let header = u64::from(ptr::read(packet));
            let last_word = header >> 12 & 0x7ff;
            let masks = 1 + (header >> 10 & 3);
            let place = 1 + masks + offset / 4;
            if place > last_word {
                return Err(format!("its command has no register at {offset:#x}"));
            }
            ptr::write(packet.add(place as usize), word);
        }
        Ok(())
    }

    /// The caller keeps the command and its buffers until it has ended.
    pub(super) fn start(&mut self) -> XrtResult<()> {
        self.has_completed = false;
        // SAFETY: the run is alive.
        self.calls.check(unsafe { (self.calls.start)(self.handle.raw()) })
    }

    /// Blocks until the command has ended, or until XRT gives up. Only `outcome` tells which.
    pub(super) fn wait(&mut self) {
        // SAFETY: the run is alive, and has been started.
        self.has_completed = unsafe { (self.calls.wait)(self.handle.raw()) } == COMPLETED;
    }

    /// Returns how the command has ended, or `None` if it has not.
    pub(super) fn outcome(&mut self) -> Option<XrtResult<()>> {
        if self.has_completed {
            return Some(Ok(()));
        }
        // SAFETY: the run is alive, and has been started.
        let outcome = match unsafe { (self.calls.state)(self.handle.raw()) } {
            ..=3 | 7 => return None,
            COMPLETED => Ok(()),
            5 => Err("the driver reports an error".into()),
            6 => Err("the driver has aborted it".into()),
            8 => Err("the driver has timed it out".into()),
            9 => Err("its unit does not respond".into()),
            10 | 11 => Err("its code on the card's processor has failed".into()),
            state => Err(format!("its command has ended in state {state}")),
        };
        // Only a wait readies a command that has ended for its next start.
        self.wait();
        Some(outcome)
    }
}
