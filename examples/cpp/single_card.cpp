// Runs `vadd` on the best free card.

#include <iostream>
#include <xclmatch.hpp>

#include "vadd.hpp"

int main() try {
  const auto card = xclmatch::request("vadd").path("bins").flags(XCLMATCH_ONE_DEVICE).load()[0];
  run_vadd(card.context(), card.device(), card.kernel());
  std::cout << card.address() << " ran " << card.path() << '\n';
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
