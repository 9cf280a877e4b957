// npu-host XCLBIN INSTRUCTIONS [VARIANT]
// An mlir-aie host program that knows nothing of xclmatch. With `plain-stream` or `cacheable-data`,
// it makes a buffer of the wrong kind. With `bytes`, it counts the stream as Python hosts do.

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

int main(int argc, char **argv) try {
  if (argc < 3)
    return 2;
  const std::string variant = argc > 3 ? argv[3] : "";
  const auto kind = [](bool is_cacheable) {
    return is_cacheable ? xrt::bo::flags::cacheable : xrt::bo::flags::host_only;
  };
  std::ifstream file(argv[2], std::ios::binary);
  const std::string words(std::istreambuf_iterator<char>(file), {});
  xrt::device device(0);
  const xrt::hw_context context(device, device.register_xclbin(xrt::xclbin(std::string(argv[1]))));
  xrt::kernel kernel(context, "MLIR_AIE");
  xrt::bo instructions(device, words.size(), kind(variant != "plain-stream"), kernel.group_id(1));
  instructions.write(words.data());
  instructions.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  const auto buffer = [&](int arg) {
    return xrt::bo(device, 4096, kind(variant == "cacheable-data"), kernel.group_id(arg));
  };
  const xrt::bo in1 = buffer(3), in2 = buffer(4), out = buffer(5);
  const uint32_t count = words.size() / (variant == "bytes" ? 1 : 4);
  return kernel(uint64_t{3}, instructions, count, in1, in2, out).wait() != ERT_CMD_STATE_COMPLETED;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
