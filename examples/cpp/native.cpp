#include <iostream>
#include <xclmatch_xrt.hpp>

int main() try {
  for (const auto &card : xclmatch::load_xrt("vadd", "bins")) {
    const std::vector<int> ones(1024, 1);
    std::vector<int> sums(1024);
    card.launcher().run(ones, ones, sums, sums.size());
    if (sums != std::vector<int>(1024, 2))
      throw std::runtime_error("the sums are wrong");
    std::cout << card.address() << " ran " << card.path() << '\n';
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
