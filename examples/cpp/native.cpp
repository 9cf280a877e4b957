// Runs `vadd` on every device that can run it, through XRT's native API.

#include <iostream>
#include <xclmatch_xrt.hpp>

int main() try {
  for (const auto &card : xclmatch::load_xrt("vadd", "bins")) {
    xrt::kernel vadd = card.kernel();
    const auto buffer = [&](int arg) { return xrt::bo(card.device(), 4096, vadd.group_id(arg)); };
    const xrt::bo in1 = buffer(0), in2 = buffer(1), out = buffer(2);
    vadd(in1, in2, out, 1024).wait();
    std::cout << card.address() << " ran " << card.path() << '\n';
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
