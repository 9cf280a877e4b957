//! Runs `vadd` from the folder `bins` on every card that can run it: first on each whole card,
//! then on each of its compute units.

use std::error::Error;
use std::ptr;

use xclmatch::opencl3::command_queue::CommandQueue;
use xclmatch::opencl3::context::Context;
use xclmatch::opencl3::kernel::Kernel;
use xclmatch::opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use xclmatch::opencl3::types::CL_BLOCKING;

const SIZE: usize = 1024;

fn main() -> Result<(), Box<dyn Error>> {
    let cards = xclmatch::Request::new("vadd").path("bins").load()?;
    for card in &cards {
        run_vadd(card.context(), card.kernel())?;
        println!("{} ran {}", card.device().id, card.binary().path.display());
    }

    for card in &cards {
        for unit in card.units()? {
            run_vadd(unit.context(), unit.kernel())?;
            println!("{} ran on {}", card.device().id, unit.name());
        }
    }
    Ok(())
}

// XRT has only the OpenCL 1.2 calls, which opencl3 marks as deprecated.
#[allow(deprecated)]
fn run_vadd(context: &Context, kernel: &Kernel) -> Result<Vec<i32>, Box<dyn Error>> {
    let queue = CommandQueue::create_default(context, 0)?;
    let mut data = vec![1; SIZE];
    let mut buffers = Vec::new();
    // SAFETY: the kernel takes three buffers and their length, and every transfer blocks.
    unsafe {
        for index in 0..3 {
            let mut buffer = Buffer::create(context, CL_MEM_READ_WRITE, SIZE, ptr::null_mut())?;
            kernel.set_arg(index, &buffer.get())?;
            queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &data, &[])?;
            buffers.push(buffer);
        }
        kernel.set_arg(3, &(SIZE as u32))?;
        queue.enqueue_task(kernel.get(), &[])?;
        queue.enqueue_read_buffer(&buffers[2], CL_BLOCKING, 0, &mut data, &[])?;
    }
    Ok(data)
}
