// Runs `vadd` on every device that can run it, through XRT's native API.

#include <iostream>
#include <xclmatch_xrt.hpp>

int main() try {
  for (const auto &card : xclmatch::load_xrt("vadd", "bins")) {
    xrt::kernel vadd = card.kernel();
    const auto buffer = [&](int arg) { return xrt::bo(card.device(), 4096, vadd.group_id(arg)); };
    xrt::bo in = buffer(0), out = buffer(2);
    std::vector<int> data(1024, 1);
    in.write(data.data());
    in.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    vadd(in, in, out, 1024).wait();
    out.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    out.read(data.data());
    if (data != std::vector<int>(1024, 2))
      throw std::runtime_error("the sums are wrong");
    std::cout << card.address() << " ran " << card.path() << '\n';
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
