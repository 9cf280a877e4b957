// header-launch XCLBIN ELEMENTS LAUNCHES
// The work of benches/launch.rs through xclmatch_xrt.hpp. It prints the microseconds that it took.

#include <algorithm>
#include <iostream>
#include <utility>
#include <xclmatch_xrt.hpp>

int main(int argc, char **argv) {
  using steady = std::chrono::steady_clock;
  if (argc != 4)
    return 2;
  const unsigned count = std::stoul(argv[2]);
  const auto vadd = xclmatch::load_xrt("vadd", argv[1])[0].launcher();
  auto in = vadd.zeroed<int>("in1", count), out = vadd.zeroed<int>("out", count);
  const auto trip = [&](unsigned long launches) {
    const auto start = steady::now();
    std::fill_n(in.overwrite().data(), count, 1);
    for (unsigned long i = 0; i < launches; i++)
      vadd.run(std::as_const(in), std::as_const(in), out, count);
    if (out.view()[count - 1] != 2)
      std::_Exit(1);
    return steady::now() - start;
  };
  trip(1);
  const auto time = trip(std::stoul(argv[3]));
  std::cout << std::chrono::duration_cast<std::chrono::microseconds>(time).count() << std::endl;
  std::_Exit(0);
}
