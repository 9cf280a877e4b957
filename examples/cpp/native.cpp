// Lets xclmatch choose and lease, and XRT's native API load.

#include <iostream>
#include <xclmatch.hpp>
#include <xrt/xrt_device.h>

int main() try {
  for (const auto &choice : xclmatch::request("vadd").path("bins").select()) {
    xrt::device device(choice.address());
    const xrt::uuid uuid = device.load_xclbin(choice.path());
    std::cout << choice.address() << " holds " << uuid.to_string() << '\n';
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
