// bare-launch opencl|native XCLBIN ELEMENTS LAUNCHES
// The work of benches/launch.rs with nothing checked. It prints the microseconds that it took.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

namespace {

using steady = std::chrono::steady_clock;

struct work {
  std::vector<int> input, sums;
  unsigned launches;
  size_t bytes() const { return input.size() * sizeof(int); }
};

steady::duration natively(const std::string &path, work &job) {
  xrt::device device(0);
  xrt::kernel vadd(device, device.load_xclbin(path), "vadd");
  xrt::bo in(device, job.bytes(), vadd.group_id(0)), out(device, job.bytes(), vadd.group_id(2));
  xrt::run run(vadd);
  const unsigned count = job.input.size();
  const auto trip = [&](unsigned launches) {
    const auto start = steady::now();
    in.write(job.input.data());
    in.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    for (unsigned i = 0; i < launches; i++) {
      run(in, in, out, count);
      run.wait();
    }
    out.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    out.read(job.sums.data());
    return steady::now() - start;
  };
  trip(1);
  return trip(job.launches);
}

steady::duration through_opencl(const std::string &path, work &job) {
  std::ifstream file(path, std::ios::binary);
  const std::vector<unsigned char> image(std::istreambuf_iterator<char>(file), {});
  const unsigned char *start_of_image = image.data();
  const size_t size = image.size();
  cl_platform_id platforms[8];
  cl_device_id device = nullptr;
  cl_uint count_of_platforms = 0;
  clGetPlatformIDs(8, platforms, &count_of_platforms);
  for (cl_uint i = 0; i < count_of_platforms && !device; i++)
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ACCELERATOR, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_program program =
      clCreateProgramWithBinary(context, 1, &device, &size, &start_of_image, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel vadd = clCreateKernel(program, "vadd", nullptr);
  cl_command_queue queue =
      clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  cl_mem in = clCreateBuffer(context, CL_MEM_READ_WRITE, job.bytes(), nullptr, nullptr);
  cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, job.bytes(), nullptr, nullptr);
  const cl_uint count = job.input.size();
  const auto trip = [&](unsigned launches) {
    const auto start = steady::now();
    clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, job.bytes(), job.input.data(), 0, nullptr, nullptr);
    for (unsigned i = 0; i < launches; i++) {
      clSetKernelArg(vadd, 0, sizeof in, &in);
      clSetKernelArg(vadd, 1, sizeof in, &in);
      clSetKernelArg(vadd, 2, sizeof out, &out);
      clSetKernelArg(vadd, 3, sizeof count, &count);
      cl_event done;
      clEnqueueTask(queue, vadd, 0, nullptr, &done);
      clWaitForEvents(1, &done);
      clReleaseEvent(done);
    }
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, job.bytes(), job.sums.data(), 0, nullptr, nullptr);
    return steady::now() - start;
  };
  trip(1);
  return trip(job.launches);
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 5)
    return 2;
  const size_t elements = std::stoul(argv[3]);
  work job{std::vector<int>(elements, 1), std::vector<int>(elements),
           static_cast<unsigned>(std::stoul(argv[4]))};
  const auto time =
      std::string(argv[1]) == "native" ? natively(argv[2], job) : through_opencl(argv[2], job);
  std::cout << std::chrono::duration_cast<std::chrono::microseconds>(time).count() << std::endl;
  std::_Exit(job.sums.back() != 2);
}
