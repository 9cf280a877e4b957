// Runs `vadd` on every card that can run it.

#include <iostream>
#include <xclmatch.hpp>

#include "vadd.hpp"

int main() try {
  for (const auto &card : xclmatch::request("vadd").path("bins").load()) {
    run_vadd(card.context(), card.device(), card.kernel());
    std::cout << card.address() << " ran " << card.path() << '\n';
  }
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
