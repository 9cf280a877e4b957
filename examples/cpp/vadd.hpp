// One run of the `vadd` kernel, in plain OpenCL 1.2. It knows nothing of xclmatch.

#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdexcept>
#include <string>
#include <vector>

inline void check(cl_int status) {
  if (status != CL_SUCCESS)
    throw std::runtime_error("OpenCL error " + std::to_string(status));
}

inline void run_vadd(cl_context context, cl_device_id device, cl_kernel kernel) {
  const cl_uint size = 1024;
  std::vector<int> data(size, 1);
  const size_t bytes = size * sizeof(int);
  cl_int status = CL_SUCCESS;
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status);
  cl_mem buffers[3];
  for (cl_uint i = 0; i < 3; i++) {
    buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    check(status);
    check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    check(clEnqueueWriteBuffer(queue, buffers[i], CL_TRUE, 0, bytes, data.data(), 0, 0, 0));
  }
  check(clSetKernelArg(kernel, 3, sizeof size, &size));
  check(clEnqueueTask(queue, kernel, 0, nullptr, nullptr));
  check(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, bytes, data.data(), 0, 0, 0));
  for (cl_mem buffer : buffers)
    clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  if (data != std::vector<int>(size, 2))
    throw std::runtime_error("the sums are wrong");
}
