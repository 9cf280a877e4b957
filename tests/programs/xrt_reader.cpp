// Prints what XRT's own reader finds in each binary: the reference for tests and benchmarks.

#include <experimental/xrt_xclbin.h>
#include <iostream>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    const xrt::xclbin binary{std::string(argv[i])};
    std::cout << binary.get_uuid().to_string() << ' ' << binary.get_xsa_name() << '\n';
    for (const auto &kernel : binary.get_kernels()) {
      std::cout << "kernel " << kernel.get_name() << '\n';
      for (const auto &arg : kernel.get_args())
        std::cout << "arg " << arg.get_host_type() << ' ' << arg.get_name() << '\n';
      for (const auto &unit : kernel.get_cus()) {
        std::cout << "unit " << unit.get_name() << ' ' << unit.get_base_address() << '\n';
        for (const auto &arg : unit.get_args())
          if (arg)
            for (const auto &bank : arg.get_mems())
              std::cout << "wire " << arg.get_index() << ' ' << bank.get_tag() << '\n';
      }
    }
  }
}
