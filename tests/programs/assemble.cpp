// assemble instructions|full INPUT OUTPUT
// Writes an NPU's ELF with AMD's assembler. INPUT is a stream, or the JSON that
// lists the parts of a full ELF.

#include <aiebu/aiebu_assembler.h>
#include <fstream>
#include <iostream>
#include <iterator>

int main(int argc, char **argv) try {
  if (argc != 4)
    return 2;
  using kind = aiebu::aiebu_assembler::buffer_type;
  std::ifstream file(argv[2], std::ios::binary);
  const std::vector<char> input(std::istreambuf_iterator<char>(file), {});
  const std::vector<char> elf =
      std::string(argv[1]) == "full"
          ? aiebu::aiebu_assembler(kind::aie2_config, {}, {}, {"."}, input).get_elf()
          : aiebu::aiebu_assembler(kind::blob_instr_transaction, input).get_elf();
  std::ofstream(argv[3], std::ios::binary).write(elf.data(), elf.size());
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
