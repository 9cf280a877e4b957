// XRT's C++ API as a table of functions, through which xclmatch loads and launches. It is compiled
// against the user's own XRT, by xclmatch_xrt.hpp and by the Rust crate's feature `xrt`. A program
// has no use for it by itself.
//
// No exception leaves these functions. One that fails returns null or -1, and leaves the cause in
// `failure`.

#ifndef XCLMATCH_CALLS_HPP
#define XCLMATCH_CALLS_HPP

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

// The headers above have defined the version, and it alone decides what else is included.
// `__has_include` would also find the headers of another release, such as Debian's in /usr/include.

// Older releases load a binary onto the device itself.
#if XRT_VERSION_CODE >= XRT_VERSION(2, 15)
#include <xrt/xrt_hw_context.h>
#define XCLMATCH_HAS_HW_CONTEXT 1
#else
#define XCLMATCH_HAS_HW_CONTEXT 0
#endif

#if XRT_VERSION_CODE >= XRT_VERSION(2, 19)
#include <xrt/experimental/xrt_elf.h>
#include <xrt/experimental/xrt_ext.h>
#include <xrt/experimental/xrt_module.h>
#elif XRT_VERSION_CODE >= XRT_VERSION(2, 17)
#include <experimental/xrt_elf.h>
#include <experimental/xrt_ext.h>
#include <experimental/xrt_module.h>
#endif

namespace xclmatch::xrt_calls {

// One binary on a device. The members are destroyed from the last to the first.
struct context {
  xrt::device device;
#if XCLMATCH_HAS_HW_CONTEXT
  xrt::hw_context hardware;
#endif
  xrt::uuid binary;
  bool holds_full_elf = false;
};

// These two are `Image` and `Calls` in calls.rs, in the same order.
struct image {
  const char *bytes;
  size_t size;
  const char *path;
};

struct table {
  uint32_t version;
  xrt::device *(*open_device)(const char *, unsigned);
  int (*close_device)(xrt::device *);
  context *(*open_context)(xrt::device *, const image *);
  int (*close_context)(context *);
  xrt::kernel *(*open_kernel)(context *, const unsigned char *, const char *);
  int (*close_kernel)(xrt::kernel *);
  int (*memory_group)(xrt::kernel *, int);
  xrt::bo *(*allocate)(xrt::device *, size_t, uint64_t, uint32_t);
  int (*free)(xrt::bo *);
  void *(*map)(xrt::bo *);
  uint64_t (*address)(xrt::bo *);
  int (*sync)(xrt::bo *, int, size_t, size_t);
  xrt::run *(*open_run)(xrt::kernel *);
  int (*close_run)(xrt::run *);
  int (*set_value)(xrt::run *, int, const void *, size_t);
  int (*start)(xrt::run *);
  int (*state)(xrt::run *);
  int (*wait)(xrt::run *);
  void *(*packet)(xrt::run *);
  int (*bind)(xrt::run *, int, xrt::bo *);
  xrt::kernel *(*open_kernel_with_elf)(context *, const char *, const image *);
  const char *(*last_failure)(int *);
};

struct cause {
  int error;
  char message[512];
};

inline thread_local cause failure;

// Returns what `work` returns, or `failed` if it throws.
template <typename Result, typename Work> Result guarded(Result failed, Work work) noexcept {
  try {
    return work();
  } catch (const std::exception &thrown) {
    const auto *with_code = dynamic_cast<const std::system_error *>(&thrown);
    failure.error = with_code ? with_code->code().value() : 0;
    std::snprintf(failure.message, sizeof failure.message, "%s", thrown.what());
  } catch (...) {
    failure = {0, "an unknown exception"};
  }
  return failed;
}

template <typename Work> auto pointer_from(Work work) noexcept {
  return guarded<decltype(work())>(nullptr, work);
}

template <typename Work> int status_of(Work work) noexcept {
  return guarded(-1, [&] {
    work();
    return 0;
  });
}

template <typename Object> int destroy(Object *object) noexcept {
  delete object;
  return 0;
}

#if XRT_VERSION_CODE >= XRT_VERSION(2, 17)
inline xrt::elf elf_of(const image &elf) {
#if XRT_VERSION_CODE < XRT_VERSION(2, 19)
  // These releases read every relocation as version 1 has it, and might patch the wrong address.
  const size_t place_of_abi_version = 8;
  if (elf.bytes[place_of_abi_version] > 1)
    throw std::runtime_error("XRT is too old for this version of ELF; build against 2.19 or later");
#endif
  std::istringstream stream(std::string(elf.bytes, elf.size));
  return xrt::elf(stream);
}
#endif

inline xrt::device *open_device(const char *address, unsigned index) {
  return pointer_from(
      [&] { return address ? new xrt::device(std::string(address)) : new xrt::device(index); });
}

inline void load_full_elf([[maybe_unused]] context &made, [[maybe_unused]] const image &elf) {
#if XRT_VERSION_CODE >= XRT_VERSION(2, 19)
  made.hardware = xrt::hw_context(made.device, elf_of(elf));
  made.holds_full_elf = true;
#else
  throw std::system_error(ENOPKG, std::generic_category(), "build against XRT 2.19 or later");
#endif
}

inline void load_xclbin(context &made, const image &xclbin) {
  const auto *top = reinterpret_cast<const axlf *>(xclbin.bytes);
#if XCLMATCH_HAS_HW_CONTEXT
  made.binary = made.device.register_xclbin(xrt::xclbin(top));
  made.hardware = xrt::hw_context(made.device, made.binary);
#else
  made.binary = made.device.load_xclbin(top);
#endif
}

inline context *open_context(xrt::device *device, const image *binary) {
  return pointer_from([&] {
    auto made = std::make_unique<context>();
    made->device = *device;
    if (std::memcmp(binary->bytes, "\177ELF", 4) == 0)
      load_full_elf(*made, *binary);
    else
      load_xclbin(*made, *binary);
    return made.release();
  });
}

inline xrt::kernel *open_kernel(context *card, const unsigned char *, const char *name) {
#if XRT_VERSION_CODE >= XRT_VERSION(2, 19)
  if (card->holds_full_elf)
    return pointer_from([&] { return new xrt::kernel(xrt::ext::kernel(card->hardware, name)); });
#endif
#if XCLMATCH_HAS_HW_CONTEXT
  return pointer_from([&] { return new xrt::kernel(card->hardware, name); });
#else
  return pointer_from([&] { return new xrt::kernel(card->device, card->binary, name); });
#endif
}

inline xrt::kernel *open_kernel_with_elf([[maybe_unused]] context *card,
                                         [[maybe_unused]] const char *name,
                                         [[maybe_unused]] const image *elf) {
  return pointer_from([&]() -> xrt::kernel * {
#if XRT_VERSION_CODE >= XRT_VERSION(2, 17)
    return new xrt::kernel(xrt::ext::kernel(card->hardware, xrt::module(elf_of(*elf)), name));
#else
    throw std::runtime_error(
        "XRT is too old for instructions in an ELF; build against 2.17 or later");
#endif
  });
}

inline int memory_group(xrt::kernel *kernel, int argument) {
  return guarded(-1, [&] { return kernel->group_id(argument); });
}

inline xrt::bo *allocate(xrt::device *device, size_t size, uint64_t flags, uint32_t group) {
  const auto kind = static_cast<xrt::bo::flags>(flags);
  return pointer_from([&] { return new xrt::bo(*device, size, kind, group); });
}

inline void *map_buffer(xrt::bo *buffer) {
  return pointer_from([&] { return buffer->map(); });
}

inline uint64_t address_of(xrt::bo *buffer) {
  return guarded<uint64_t>(UINT64_MAX, [&] { return buffer->address(); });
}

inline int sync_buffer(xrt::bo *buffer, int direction, size_t size, size_t offset) {
  return status_of([&] { buffer->sync(static_cast<xclBOSyncDirection>(direction), size, offset); });
}

inline xrt::run *open_run(xrt::kernel *kernel) {
  return pointer_from([&] { return new xrt::run(*kernel); });
}

inline int set_value(xrt::run *run, int argument, const void *bytes, size_t size) {
  return status_of([&] { run->set_arg(argument, bytes, size); });
}

inline int start_run(xrt::run *run) {
  return status_of([&] { run->start(); });
}

inline int state_of(xrt::run *run) {
  return guarded<int>(ERT_CMD_STATE_ABORT, [&] { return run->state(); });
}

inline int wait_for(xrt::run *run) {
  return guarded<int>(ERT_CMD_STATE_ABORT, [&] { return run->wait(); });
}

inline void *packet_of(xrt::run *run) {
  return pointer_from([&] { return run->get_ert_packet(); });
}

inline int bind_buffer(xrt::run *run, int argument, xrt::bo *buffer) {
  return status_of([&] { run->set_arg(argument, *buffer); });
}

inline const char *last_failure(int *error) {
  *error = failure.error;
  return failure.message;
}

inline constexpr table all = {
    1,
    open_device,
    destroy<xrt::device>,
    open_context,
    destroy<context>,
    open_kernel,
    destroy<xrt::kernel>,
    memory_group,
    allocate,
    destroy<xrt::bo>,
    map_buffer,
    address_of,
    sync_buffer,
    open_run,
    destroy<xrt::run>,
    set_value,
    start_run,
    state_of,
    wait_for,
    packet_of,
    bind_buffer,
    open_kernel_with_elf,
    last_failure,
};

} // namespace xclmatch::xrt_calls

#endif // XCLMATCH_CALLS_HPP
