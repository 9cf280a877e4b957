"""Runs `vadd` from the folder `bins` on every card that can run it, through PyOpenCL."""

import numpy as np
import pyopencl as cl
import xclmatch


def run_vadd(context: cl.Context, kernel: cl.Kernel) -> None:
    data = np.ones(1024, dtype=np.int32)
    queue = cl.CommandQueue(context)
    buffers = [cl.Buffer(context, cl.mem_flags.READ_WRITE, data.nbytes) for _ in range(3)]
    for index, buffer in enumerate(buffers):
        kernel.set_arg(index, buffer)
        cl.enqueue_copy(queue, buffer, data)
    kernel.set_arg(3, np.uint32(data.size).tobytes())
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
    cl.enqueue_copy(queue, data, buffers[2])
    assert (data == 2).all()


with xclmatch.load("vadd", "bins") as cards:
    for card in cards:
        context = cl.Context.from_int_ptr(card.cl_context)
        run_vadd(context, cl.Kernel.from_int_ptr(card.cl_kernels["vadd"]))
        print(card.address, "ran", card.path)
