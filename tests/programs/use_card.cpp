// use-card ADDRESS XCLBIN [kernel|buffer|run]
// A host program that knows nothing of xclmatch. It loads the binary, and prints the error with
// which the driver refused that, or 0. With a third word, it then keeps a kernel or only a buffer
// open until its input ends, or runs the kernel and waits for that.

// Recent releases deprecate the calls that all releases have.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <cerrno>
#include <cstdarg>
#include <dlfcn.h>
#include <iostream>
#include <optional>
#include <string>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

static int last_refusal = 0;

// XRT does not always hand the driver's error on, so it is taken from the system call itself.
extern "C" int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  const auto next = reinterpret_cast<int (*)(int, unsigned long, ...)>(dlsym(RTLD_NEXT, "ioctl"));
  const int result = next(fd, request, argument);
  if (result < 0)
    last_refusal = errno;
  return result;
}

int main(int argc, char **argv) try {
  xrt::device device{std::string(argv[1])};
  const xrt::uuid uuid = device.load_xclbin(argv[2]);
  const std::string kept = argc > 3 ? argv[3] : "";
  std::optional<xrt::kernel> kernel;
  std::optional<xrt::bo> buffer;
  if (kept == "kernel" || kept == "run")
    kernel.emplace(device, uuid, "vadd");
  if (kept == "buffer")
    buffer.emplace(device, 4096, 0);
  std::cout << "errno 0" << std::endl;
  if (kept == "run") {
    xrt::run run(*kernel);
    run.start();
    return run.wait() == ERT_CMD_STATE_COMPLETED ? 0 : 1;
  }
  if (!kept.empty())
    std::cin.get();
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  std::cout << "errno " << last_refusal << std::endl;
  return 1;
}
