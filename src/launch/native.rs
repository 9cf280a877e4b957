//! A launcher's calls, through XRT's native API and `shim.cpp`.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use super::runtime::{Execution, Memory, OpenKernel, Placement, Value, XrtResult};
use crate::backend::{Download, Refusal, Step};
use crate::os::locked;

/// The states of a command that are not failures.
const RUNNING: c_int = 3;
const COMPLETED: c_int = 4;

#[repr(C)]
struct Failure {
    error: c_int,
    message: [c_char; 512],
}

type Raw = *mut c_void;

unsafe extern "C" {
    fn xclmatch_shim_open(address: *const c_char, index: c_uint, failed: &mut Failure) -> Raw;
    fn xclmatch_shim_load(device: Raw, image: *const u8, failed: &mut Failure) -> bool;
    fn xclmatch_shim_kernel(device: Raw, name: *const c_char, failed: &mut Failure) -> Raw;
    fn xclmatch_shim_buffer(
        device: Raw,
        kernel: Raw,
        argument: u32,
        size: usize,
        placement: c_int,
        failed: &mut Failure,
    ) -> Raw;
    fn xclmatch_shim_write(
        buffer: Raw,
        offset: usize,
        bytes: *const u8,
        size: usize,
        failed: &mut Failure,
    ) -> bool;
    fn xclmatch_shim_read(
        buffer: Raw,
        offset: usize,
        bytes: *mut u8,
        size: usize,
        failed: &mut Failure,
    ) -> bool;
    fn xclmatch_shim_run(kernel: Raw, failed: &mut Failure) -> Raw;
    fn xclmatch_shim_set_buffer(run: Raw, argument: u32, buffer: Raw, failed: &mut Failure)
    -> bool;
    fn xclmatch_shim_set_scalar(
        run: Raw,
        argument: u32,
        bytes: *const u8,
        size: usize,
        failed: &mut Failure,
    ) -> bool;
    fn xclmatch_shim_start(run: Raw, failed: &mut Failure) -> bool;
    fn xclmatch_shim_wait(run: Raw, blocks: bool, failed: &mut Failure) -> c_int;
    fn xclmatch_shim_free_run(run: Raw);
    fn xclmatch_shim_free_buffer(buffer: Raw);
    fn xclmatch_shim_free_kernel(kernel: Raw);
    fn xclmatch_shim_free_device(device: Raw);
}

impl Failure {
    fn new() -> Self {
        Self { error: 0, message: [0; 512] }
    }

    fn message(&self) -> String {
        // SAFETY: the shim ends the message with a zero.
        unsafe { CStr::from_ptr(self.message.as_ptr()) }.to_string_lossy().into_owned()
    }

    /// Turns what a call of the shim has returned into a result.
    fn check(&self, has_succeeded: bool) -> XrtResult<()> {
        if has_succeeded { Ok(()) } else { Err(self.message()) }
    }

    fn refusal(&self, step: Step) -> Refusal {
        Refusal::new(step, self.error, self.message())
    }
}

/// An object that the shim has made, with the function that frees it.
#[derive(Debug)]
struct Handle(NonNull<c_void>, unsafe extern "C" fn(Raw));

// SAFETY: XRT's devices, kernels and buffers may be used from any thread. A run is used by one
// thread at a time, through `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    fn new(raw: Raw, free: unsafe extern "C" fn(Raw), failed: &Failure) -> XrtResult<Self> {
        NonNull::new(raw).map(|raw| Self(raw, free)).ok_or_else(|| failed.message())
    }

    fn raw(&self) -> Raw {
        self.0.as_ptr()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the function is the one for this kind of object, and it is called once.
        unsafe { self.1(self.raw()) }
    }
}

/// A device that holds its binary. The wanted kernels stay open, so that it shows as in use.
#[derive(Debug)]
pub(crate) struct Opened {
    _kernels: Vec<Handle>,
    device: Arc<Handle>,
}

fn create_kernel(device: &Handle, name: &str, failed: &mut Failure) -> XrtResult<Handle> {
    let name = CString::new(name).unwrap_or_default();
    // SAFETY: the device is alive, and has its binary.
    let raw = unsafe { xclmatch_shim_kernel(device.raw(), name.as_ptr(), failed) };
    Handle::new(raw, xclmatch_shim_free_kernel, failed)
}

impl Opened {
    pub(crate) fn new(download: &Download) -> Result<Self, Refusal> {
        let address =
            download.device().address.and_then(|address| CString::new(address.to_string()).ok());
        let address = address.as_deref().map_or(ptr::null(), CStr::as_ptr);
        let index = download.index() as c_uint;
        let mut failed = Failure::new();
        // SAFETY: the address is a string or null.
        let raw = unsafe { xclmatch_shim_open(address, index, &mut failed) };
        let device = Handle::new(raw, xclmatch_shim_free_device, &failed)
            .map_err(|_| failed.refusal(Step::Open))?;
        // SAFETY: the bytes are a whole binary, which has been checked.
        if !unsafe { xclmatch_shim_load(device.raw(), download.bytes().as_ptr(), &mut failed) } {
            return Err(failed.refusal(Step::Download));
        }
        let mut kernels = Vec::new();
        for name in download.kernels() {
            let kernel = create_kernel(&device, name, &mut failed);
            kernels.push(kernel.map_err(|_| failed.refusal(Step::Kernel))?);
        }
        Ok(Self { _kernels: kernels, device: Arc::new(device) })
    }

    pub(crate) fn open_kernel(&self, name: &str) -> XrtResult<Box<dyn OpenKernel>> {
        let kernel = create_kernel(&self.device, name, &mut Failure::new())?;
        Ok(Box::new(Kernel { idle_runs: Arc::default(), kernel, device: Arc::clone(&self.device) }))
    }
}

/// Runs that have ended, each with the number of arguments that were set on it. Making a run takes
/// several system calls, so they are used again.
type IdleRuns = Arc<Mutex<Vec<(usize, Handle)>>>;

struct Kernel {
    idle_runs: IdleRuns,
    kernel: Handle,
    device: Arc<Handle>,
}

impl OpenKernel for Kernel {
    fn allocate(
        &self,
        argument: u32,
        size: usize,
        placement: Placement,
    ) -> XrtResult<Box<dyn Memory>> {
        let device = self.device.raw();
        let kernel = self.kernel.raw();
        let mut failed = Failure::new();
        // SAFETY: both are alive.
        let raw = unsafe {
            xclmatch_shim_buffer(device, kernel, argument, size, placement as c_int, &mut failed)
        };
        Ok(Box::new(Buffer(Handle::new(raw, xclmatch_shim_free_buffer, &failed)?)))
    }

    fn start(&self, values: &[(u32, Value)]) -> XrtResult<Box<dyn Execution>> {
        let mut failed = Failure::new();
        // A run that had more arguments would still point at a buffer that may be gone.
        let idle = locked(&self.idle_runs).pop().filter(|&(count, _)| count <= values.len());
        let run = match idle {
            Some((_, run)) => run,
            None => {
                // SAFETY: the kernel is alive.
                let raw = unsafe { xclmatch_shim_run(self.kernel.raw(), &mut failed) };
                Handle::new(raw, xclmatch_shim_free_run, &failed)?
            }
        };
        for &(index, value) in values {
            // SAFETY: the shim copies so many bytes, and a handle is a live buffer of this device.
            let is_set = unsafe {
                match value {
                    Value::Scalar(bytes) => xclmatch_shim_set_scalar(
                        run.raw(),
                        index,
                        bytes.as_ptr(),
                        bytes.len(),
                        &mut failed,
                    ),
                    Value::Memory(memory) => {
                        xclmatch_shim_set_buffer(run.raw(), index, memory.handle(), &mut failed)
                    }
                }
            };
            failed.check(is_set)?;
        }
        // SAFETY: the caller keeps the buffers until the run has ended.
        let has_started = unsafe { xclmatch_shim_start(run.raw(), &mut failed) };
        failed.check(has_started)?;
        Ok(Box::new(Started {
            run: Some(run),
            arguments: values.len(),
            idle_runs: Arc::clone(&self.idle_runs),
        }))
    }
}

struct Buffer(Handle);

impl Memory for Buffer {
    fn handle(&self) -> Raw {
        self.0.raw()
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> XrtResult<()> {
        let mut failed = Failure::new();
        // SAFETY: the range lies within the buffer, and the shim reads just these bytes.
        let is_done = unsafe {
            xclmatch_shim_write(self.handle(), offset, bytes.as_ptr(), bytes.len(), &mut failed)
        };
        failed.check(is_done)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> XrtResult<()> {
        let mut failed = Failure::new();
        // SAFETY: the range lies within the buffer, and the shim writes just these bytes.
        let is_done = unsafe {
            xclmatch_shim_read(self.handle(), offset, bytes.as_mut_ptr(), bytes.len(), &mut failed)
        };
        failed.check(is_done)
    }
}

struct Started {
    /// It goes back among the idle runs once it has completed.
    run: Option<Handle>,
    arguments: usize,
    idle_runs: IdleRuns,
}

impl Started {
    fn outcome(&mut self, blocks: bool) -> Option<XrtResult<()>> {
        let Some(run) = &self.run else { return Some(Ok(())) };
        // SAFETY: the run is alive, and has been started.
        match unsafe { xclmatch_shim_wait(run.raw(), blocks, &mut Failure::new()) } {
            COMPLETED => {
                locked(&self.idle_runs).extend(self.run.take().map(|run| (self.arguments, run)));
                Some(Ok(()))
            }
            // A run whose wait has thrown may still be writing, so it does not count as ended.
            RUNNING | 0 => None,
            state => Some(Err(format!("its command ended in state {state}"))),
        }
    }
}

impl Execution for Started {
    fn poll(&mut self) -> Option<XrtResult<()>> {
        self.outcome(false)
    }

    fn wait(&mut self) -> Option<XrtResult<()>> {
        self.outcome(true)
    }
}
