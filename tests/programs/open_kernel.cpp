// open-kernel XCLBIN INDEX KERNEL [COMMAND]
// A host program that knows nothing of xclmatch. It runs COMMAND while it has the kernel open.

#include <cstdlib>
#include <iostream>
#include <string>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

int main(int argc, char **argv) try {
  if (argc < 4)
    return 2;
  xrt::device device(static_cast<unsigned>(std::stoul(argv[2])));
  const xrt::kernel kernel(device, device.load_xclbin(argv[1]), argv[3]);
  std::cout << "opened " << argv[3] << " of " << argv[1] << std::endl;
  return argc > 4 && std::system(argv[4]) != 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
