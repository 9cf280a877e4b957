// Runs `vadd` through the wrapper that CMakeLists.txt generates, on buffers that stay on the card.

#include <iostream>

#include "kernels.hpp"

int main() try {
  for (const auto &card : kernels::load("bins")) {
    const kernels::vadd vadd(card);
    const auto ones = vadd.buffer("in1", std::vector<int>(1024, 1));
    auto sums = vadd.zeroed<int>("out", 1024);
    vadd.start(ones, ones, sums, 1024);
    vadd.run(sums, ones, sums, 1024);
    if (sums.view()[1023] != 3)
      throw std::runtime_error("the sums are wrong");
    std::cout << card.address() << " ran " << card.path() << '\n';
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
