//! A launcher's calls, through XRT's OpenCL.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::error_codes::ClError;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::set_kernel_arg;
use opencl3::memory::{self, CL_MEM_READ_WRITE, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, ClMem};
use opencl3::types::{CL_BLOCKING, cl_context};

use super::runtime::{Execution, Memory, OpenKernel, Placement, Value, XrtResult};
use crate::backend::opencl::Programmed;
use crate::backend::releasing::Releasing;
use crate::backend::{ClContext, ClDevice, ClKernel};
use crate::os::locked;

/// XRT's flags for "the host pointer is an [`Extension`]", and for memory of the host itself.
const CL_MEM_EXT_PTR_XILINX: u64 = 1 << 31;
const XCL_MEM_EXT_HOST_ONLY: u32 = 1 << 29;

/// XRT's `cl_mem_ext_ptr_t`. With a kernel, `flags` is the index of the argument to place it for.
#[repr(C)]
struct Extension {
    flags: u32,
    host_pointer: *mut c_void,
    kernel: *mut c_void,
}

fn message(error: ClError) -> String {
    error.to_string()
}

/// XRT has only the call of OpenCL 1.2, and crashes in the one that has replaced it.
pub(crate) fn create_queue(
    context: &ClContext,
    device: ClDevice,
    properties: u64,
) -> Result<CommandQueue, ClError> {
    #[allow(deprecated)]
    // SAFETY: the device is the context's own.
    unsafe {
        CommandQueue::create(context, device.id(), properties)
    }
}

pub(crate) fn open_kernel(card: &Programmed, name: &str) -> XrtResult<Box<dyn OpenKernel>> {
    // Out of order, so that runs on several units go side by side.
    let queue = create_queue(&card.context, card.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        .map_err(message)?;
    let kernel = Releasing(ClKernel::create(&card.program, name).map_err(message)?);
    Ok(Box::new(Kernel {
        kernel: Mutex::new(kernel),
        queue: Arc::new(queue),
        context: card.context.get() as usize,
    }))
}

struct Kernel {
    /// Its arguments are set and enqueued under this lock.
    kernel: Mutex<Releasing<ClKernel>>,
    queue: Arc<CommandQueue>,
    /// The card's context, which outlives this.
    context: usize,
}

impl OpenKernel for Kernel {
    fn allocate(
        &self,
        argument: u32,
        size: usize,
        placement: Placement,
    ) -> XrtResult<Box<dyn Memory>> {
        let kernel = locked(&self.kernel);
        let none = ptr::null_mut();
        let mut place = match placement {
            Placement::Host => {
                Extension { flags: XCL_MEM_EXT_HOST_ONLY, host_pointer: none, kernel: none }
            }
            _ => Extension { flags: argument, host_pointer: none, kernel: kernel.get() },
        };
        let flags = CL_MEM_READ_WRITE | CL_MEM_EXT_PTR_XILINX;
        // SAFETY: the context is alive, and XRT reads the extension only during the call.
        let created = unsafe {
            memory::create_buffer(self.context as cl_context, flags, size, (&raw mut place).cast())
        };
        drop(kernel);
        let buffer = memory::Buffer::<u8>::new(created.map_err(|code| message(ClError(code)))?);
        // Only once a buffer is on the device does XRT carry each read and write through to it.
        // SAFETY: this names one live buffer.
        let moved = unsafe {
            self.queue.enqueue_migrate_mem_object(
                1,
                &buffer.get(),
                CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
                &[],
            )
        };
        moved.and_then(|event| event.wait()).map_err(message)?;
        Ok(Box::new(Buffer {
            handle: buffer.get() as usize,
            buffer: Mutex::new(buffer),
            queue: Arc::clone(&self.queue),
        }))
    }

    fn start(&self, values: &[(u32, Value)]) -> XrtResult<Box<dyn Execution>> {
        let kernel = locked(&self.kernel);
        for &(index, value) in values {
            // SAFETY: XRT copies so many bytes during the call, and a handle is a live buffer's.
            let result = unsafe {
                match value {
                    Value::Scalar(bytes) => {
                        set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(ClError)
                    }
                    Value::Memory(memory) => kernel.set_arg(index, &memory.handle()),
                }
            };
            result.map_err(|error| format!("argument {index}: {error}"))?;
        }
        #[allow(deprecated)]
        // SAFETY: every argument is set, and the caller keeps the buffers until the run has ended.
        let event = unsafe { self.queue.enqueue_task(kernel.get(), &[]) };
        Ok(Box::new(Task(event.map_err(message)?)))
    }
}

struct Buffer {
    handle: usize,
    buffer: Mutex<memory::Buffer<u8>>,
    queue: Arc<CommandQueue>,
}

impl Memory for Buffer {
    fn handle(&self) -> *mut c_void {
        self.handle as *mut c_void
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> XrtResult<()> {
        // SAFETY: the transfer blocks, so `bytes` outlives it.
        let done = unsafe {
            self.queue.enqueue_write_buffer(
                &mut locked(&self.buffer),
                CL_BLOCKING,
                offset,
                bytes,
                &[],
            )
        };
        done.map(drop).map_err(message)
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> XrtResult<()> {
        // SAFETY: the transfer blocks, so `bytes` outlives it.
        let done = unsafe {
            self.queue.enqueue_read_buffer(&locked(&self.buffer), CL_BLOCKING, offset, bytes, &[])
        };
        done.map(drop).map_err(message)
    }
}

struct Task(Event);

impl Execution for Task {
    fn poll(&mut self) -> Option<XrtResult<()>> {
        // A run whose state cannot be read may still be writing.
        match self.0.command_execution_status().ok()?.0 {
            CL_COMPLETE => Some(Ok(())),
            code @ ..0 => Some(Err(message(ClError(code)))),
            _ => None,
        }
    }

    fn wait(&mut self) -> Option<XrtResult<()>> {
        if self.0.wait().is_ok() { Some(Ok(())) } else { self.poll() }
    }
}
