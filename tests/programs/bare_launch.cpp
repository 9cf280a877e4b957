// bare-launch XCLBIN ELEMENTS LAUNCHES
// The work of benches/launch.rs in the fastest way that XRT has: through its native API, with
// mapped buffers, and with the arguments set once. It prints the microseconds that it took.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

int main(int argc, char **argv) {
  using steady = std::chrono::steady_clock;
  if (argc != 4)
    return 2;
  const unsigned count = std::stoul(argv[2]);
  xrt::device device(0);
  xrt::kernel vadd(device, device.load_xclbin(argv[1]), "vadd");
  xrt::bo in(device, count * sizeof(int), vadd.group_id(0));
  xrt::bo out(device, count * sizeof(int), vadd.group_id(2));
  xrt::run run(vadd);
  run.set_arg(0, in);
  run.set_arg(1, in);
  run.set_arg(2, out);
  run.set_arg(3, count);
  const auto trip = [&](unsigned long launches) {
    const auto start = steady::now();
    std::fill_n(in.map<int *>(), count, 1);
    in.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    for (unsigned long i = 0; i < launches; i++) {
      run.start();
      run.wait();
    }
    out.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    if (out.map<int *>()[count - 1] != 2)
      std::_Exit(1);
    return steady::now() - start;
  };
  trip(1);
  const auto time = trip(std::stoul(argv[3]));
  std::cout << std::chrono::duration_cast<std::chrono::microseconds>(time).count() << std::endl;
  std::_Exit(0);
}
