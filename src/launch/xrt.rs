//! XRT's devices, contexts, kernels, buffers and commands, as types that free themselves.

use std::ffi::{CStr, CString, c_int, c_uint};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;

use super::calls::{Calls, Handle, Image, Raw, XrtResult};
use crate::backend::{Download, Refusal, Step};
use crate::os::sealed::Sealed;
use crate::pci::PciAddress;

/// An open device. Buffers belong to it, and so serve all its contexts.
#[derive(Debug)]
pub(crate) struct Device {
    pub(super) calls: &'static Calls,
    pub(super) handle: Handle,
}

impl Device {
    pub(crate) fn raw(&self) -> Raw {
        self.handle.raw()
    }
}

/// How XRT is told which device is meant.
#[derive(Clone, Copy)]
pub(crate) struct DeviceName {
    address: Option<PciAddress>,
    index: usize,
}

impl DeviceName {
    pub(crate) fn of(download: &Download) -> Self {
        Self { address: download.device().address, index: download.index() }
    }

    pub(crate) fn open(self, calls: &'static Calls) -> Result<Arc<Device>, Refusal> {
        let address = self.address.and_then(|address| CString::new(address.to_string()).ok());
        let address = address.as_deref().map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: the address is a string or null.
        let raw = unsafe { (calls.open_device)(address, self.index as c_uint) };
        let handle = calls.own(raw, calls.close_device).map_err(|_| calls.refusal(Step::Open))?;
        Ok(Arc::new(Device { calls, handle }))
    }
}

/// Lends sealed bytes to one of the table's functions.
fn with_image(bytes: &Sealed, call: impl FnOnce(&Image) -> Raw) -> Raw {
    let path = CString::new(bytes.path()).unwrap_or_default();
    call(&Image { bytes: bytes.bytes().as_ptr(), size: bytes.bytes().len(), path: path.as_ptr() })
}

/// One binary on a device. Recent releases of XRT call that a hardware context.
#[derive(Debug)]
pub(crate) struct Context {
    pub(super) handle: Handle,
    pub(super) device: Arc<Device>,
    pub(super) binary_uuid: [u8; 16],
}

impl Context {
    /// `binary` has been checked against the device.
    pub(crate) fn open(
        device: &Arc<Device>,
        binary: &Sealed,
        binary_uuid: [u8; 16],
    ) -> Result<Self, Refusal> {
        let Device { calls, handle } = &**device;
        // SAFETY: the device is alive, and the bytes are a whole binary.
        let raw = with_image(binary, |image| unsafe { (calls.open_context)(handle.raw(), image) });
        let handle =
            calls.own(raw, calls.close_context).map_err(|_| calls.refusal(Step::Download))?;
        Ok(Self { handle, device: Arc::clone(device), binary_uuid })
    }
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

/// A kernel on some of its units. Its owner drops it before its context.
#[derive(Debug)]
pub(super) struct Kernel {
    pub handle: Handle,
    calls: &'static Calls,
}

impl Kernel {
    /// `name` may choose units, as in `vadd:{vadd_1,vadd_2}`.
    pub(super) fn open(context: &Context, name: &str) -> XrtResult<Self> {
        let Context { handle, device, binary_uuid } = context;
        let calls = device.calls;
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the context is alive, and XRT reads the UUID and the name only during the call.
        let raw = unsafe { (calls.open_kernel)(handle.raw(), binary_uuid.as_ptr(), name.as_ptr()) };
        Ok(Self { handle: calls.own(raw, calls.close_kernel)?, calls })
    }

    pub(super) fn open_with_elf(context: &Context, name: &str, elf: &[u8]) -> XrtResult<Self> {
        let calls = context.device.calls;
        let open = calls.open_kernel_with_elf.ok_or("its C API serves no NPU")?;
        let name = CString::new(name).unwrap_or_default();
        let elf = Sealed::copy(elf).map_err(|error| error.to_string())?;
        // SAFETY: the context is alive, and the name and the bytes are read only during the call.
        let raw =
            with_image(&elf, |image| unsafe { open(context.handle.raw(), name.as_ptr(), image) });
        Ok(Self { handle: calls.own(raw, calls.close_kernel)?, calls })
    }

    /// Returns XRT's number for the banks that the argument of this index is wired to.
    pub(super) fn memory_group(&self, argument: u64) -> XrtResult<u32> {
        let calls = self.calls;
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
    pub handle: Handle,
    /// No other buffer of this process ever has it, as one may have a freed buffer's address.
    serial: u64,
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
        static MADE: AtomicU64 = AtomicU64::new(0);
        let serial = MADE.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            handle,
            serial,
            mapped: mapped.cast(),
            address,
            size,
            device: Arc::clone(device),
        })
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

/// What an argument of a command holds.
enum Held {
    Unknown,
    Bytes(Vec<u8>),
    /// The buffer with this serial number.
    Buffer(u64),
}

/// One command for a compute unit. It can be started again once it has completed.
pub(super) struct Command {
    handle: Handle,
    calls: &'static Calls,
    /// What each argument was last set to, by its index. Most runs change few of them.
    values: Vec<(u64, Held)>,
    /// Whether a wait has seen its last start complete.
    has_completed: bool,
}

impl Command {
    /// The caller keeps the kernel for as long as the command lives.
    pub(super) fn new(kernel: &Kernel) -> XrtResult<Self> {
        let calls = kernel.calls;
        // SAFETY: the kernel is alive.
        let raw = unsafe { (calls.open_run)(kernel.handle.raw()) };
        Ok(Self {
            handle: calls.own(raw, calls.close_run)?,
            calls,
            values: Vec::new(),
            has_completed: false,
        })
    }

    fn held(&mut self, argument: u64) -> &mut Held {
        let known = self.values.iter().position(|(index, _)| *index == argument);
        let place = known.unwrap_or_else(|| {
            self.values.push((argument, Held::Unknown));
            self.values.len() - 1
        });
        &mut self.values[place].1
    }

    /// Sets an argument's registers. XRT reads whole words, and no more than the argument has.
    pub(super) fn set_value(&mut self, argument: u64, bytes: &[u8]) -> XrtResult<()> {
        assert!(bytes.len().is_multiple_of(4));
        if matches!(self.held(argument), Held::Bytes(held) if held == bytes) {
            return Ok(());
        }
        let run = self.handle.raw();
        // SAFETY: the run is alive, and XRT copies the bytes during the call.
        let status =
            unsafe { (self.calls.set_value)(run, argument as c_int, bytes.as_ptr(), bytes.len()) };
        self.calls.check(status)?;
        *self.held(argument) = Held::Bytes(bytes.to_vec());
        Ok(())
    }

    /// Has each argument set again, even to the value that it was last given.
    pub(super) fn forget_values(&mut self) {
        self.values.clear();
    }

    pub(super) fn bind(&mut self, argument: u64, memory: &Memory) -> XrtResult<()> {
        if matches!(self.held(argument), Held::Buffer(serial) if *serial == memory.serial) {
            return Ok(());
        }
        let bind = self.calls.bind.ok_or("its C API serves no NPU")?;
        // SAFETY: both are alive, and belong to one device.
        let status = unsafe { bind(self.handle.raw(), argument as c_int, memory.handle.raw()) };
        self.calls.check(status)?;
        *self.held(argument) = Held::Buffer(memory.serial);
        Ok(())
    }

    /// Returns true if a buffer has been bound to this argument.
    pub(super) fn is_bound(&mut self, argument: u64) -> bool {
        matches!(self.held(argument), Held::Buffer(_))
    }

    /// Sets a register that is no argument, for which XRT has no call.
    pub(super) fn set_register(&mut self, offset: u64, word: u32) -> XrtResult<()> {
        // SAFETY: the run is alive.
        let packet =
            self.calls.packet.map_or(ptr::null_mut(), |get| unsafe { get(self.handle.raw()) });
        if packet.is_null() {
            let cause = "xclmatch does not know how to set work sizes through the C API of this \
                         release; load the card through XRT's C++ API, or use its OpenCL handles";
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
