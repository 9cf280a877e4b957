// XRT's native API as C functions, for native.rs and xrt.rs. It is compiled against the user's own
// XRT.
//
// No exception leaves this file. A function that fails returns null or -1, and leaves the cause in
// `last_failure`.

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

#include <elf.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

// The headers above have defined the version, and it alone decides what else is included.
// `__has_include` would also find the headers of another release, such as Debian's in /usr/include.

// Older releases load a binary onto the device itself.
#if XRT_VERSION_CODE >= XRT_VERSION(2, 15)
#include <xrt/xrt_hw_context.h>
#define HAS_HW_CONTEXT 1
#endif

#if XRT_VERSION_CODE >= XRT_VERSION(2, 19)
#include <xrt/experimental/xrt_elf.h>
#include <xrt/experimental/xrt_ext.h>
#include <xrt/experimental/xrt_ip.h>
#include <xrt/experimental/xrt_module.h>
#define HAS_ELF 1
#define HAS_FULL_ELF 1
#elif XRT_VERSION_CODE >= XRT_VERSION(2, 17)
#include <experimental/xrt_elf.h>
#include <experimental/xrt_ext.h>
#include <experimental/xrt_ip.h>
#include <experimental/xrt_module.h>
#define HAS_ELF 1
#else
#include <experimental/xrt_ip.h>
#endif

// The members go in reverse order.
struct loaded_device {
  xrt::device device;
#ifdef HAS_HW_CONTEXT
  xrt::hw_context context;
#endif
  xrt::uuid binary;
  bool holds_full_elf = false;
};

// This is `Calls` in xrt.rs, in the same order.
struct calls {
  xrt::kernel *(*open_kernel)(loaded_device *, const unsigned char *, const char *);
  int (*close_kernel)(xrt::kernel *);
  int (*memory_group)(xrt::kernel *, int);
  xrt::bo *(*allocate)(loaded_device *, size_t, uint64_t, uint32_t);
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
  xrt::kernel *(*open_kernel_with_elf)(loaded_device *, const char *, const char *, size_t);
  const char *(*last_failure)();
};

namespace {

thread_local struct {
  int error;
  char message[512];
} last_failure;

// Returns what `work` returns, or `failed` if it throws.
template <typename Result, typename Work> Result guarded(Result failed, Work work) noexcept {
  try {
    return work();
  } catch (const std::exception &thrown) {
    const auto *with_code = dynamic_cast<const std::system_error *>(&thrown);
    last_failure.error = with_code ? with_code->code().value() : 0;
    std::snprintf(last_failure.message, sizeof last_failure.message, "%s", thrown.what());
  } catch (...) {
    last_failure = {0, "an unknown exception"};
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

#ifdef HAS_ELF
xrt::elf elf_of(const char *bytes, size_t size) {
#if XRT_VERSION_CODE < XRT_VERSION(2, 19)
  // These releases read every relocation as version 1 has it, and might patch the wrong address.
  if (bytes[EI_ABIVERSION] > 1)
    throw std::runtime_error("XRT is too old for this version of ELF; build against 2.19 or later");
#endif
  std::istringstream stream(std::string(bytes, size));
  return xrt::elf(stream);
}
#endif

xrt::kernel *open_kernel(loaded_device *card, const unsigned char *, const char *name) {
#ifdef HAS_FULL_ELF
  if (card->holds_full_elf)
    return pointer_from([&] { return new xrt::kernel(xrt::ext::kernel(card->context, name)); });
#endif
#ifdef HAS_HW_CONTEXT
  return pointer_from([&] { return new xrt::kernel(card->context, name); });
#else
  return pointer_from([&] { return new xrt::kernel(card->device, card->binary, name); });
#endif
}

xrt::kernel *open_kernel_with_elf(loaded_device *card, const char *name, const char *bytes,
                                  size_t size) {
  return pointer_from([&]() -> xrt::kernel * {
#ifdef HAS_ELF
    return new xrt::kernel(xrt::ext::kernel(card->context, xrt::module(elf_of(bytes, size)), name));
#else
    throw std::runtime_error(
        "XRT is too old for instructions in an ELF; build against 2.17 or later");
#endif
  });
}

void load_full_elf(loaded_device *card, const char *bytes, size_t size) {
#ifdef HAS_FULL_ELF
  card->context = xrt::hw_context(card->device, elf_of(bytes, size));
  card->holds_full_elf = true;
#else
  throw std::system_error(ENOPKG, std::generic_category(), "build against XRT 2.19 or later");
#endif
}

int memory_group(xrt::kernel *kernel, int argument) {
  return guarded(-1, [&] { return kernel->group_id(argument); });
}

xrt::bo *allocate(loaded_device *card, size_t size, uint64_t flags, uint32_t group) {
  const auto kind = static_cast<xrt::bo::flags>(flags);
  return pointer_from([&] { return new xrt::bo(card->device, size, kind, group); });
}

void *map_buffer(xrt::bo *buffer) {
  return pointer_from([&] { return buffer->map(); });
}

uint64_t address_of(xrt::bo *buffer) {
  return guarded<uint64_t>(UINT64_MAX, [&] { return buffer->address(); });
}

int sync_buffer(xrt::bo *buffer, int direction, size_t size, size_t offset) {
  return status_of([&] { buffer->sync(static_cast<xclBOSyncDirection>(direction), size, offset); });
}

xrt::run *open_run(xrt::kernel *kernel) {
  return pointer_from([&] { return new xrt::run(*kernel); });
}

int set_value(xrt::run *run, int argument, const void *bytes, size_t size) {
  return status_of([&] { run->set_arg(argument, bytes, size); });
}

int start_run(xrt::run *run) {
  return status_of([&] { run->start(); });
}

int state_of(xrt::run *run) {
  return guarded<int>(ERT_CMD_STATE_ABORT, [&] { return run->state(); });
}

int wait_for(xrt::run *run) {
  return guarded<int>(ERT_CMD_STATE_ABORT, [&] { return run->wait(); });
}

void *packet_of(xrt::run *run) {
  return pointer_from([&] { return run->get_ert_packet(); });
}

int bind_buffer(xrt::run *run, int argument, xrt::bo *buffer) {
  return status_of([&] { run->set_arg(argument, *buffer); });
}

const char *last_message() { return last_failure.message; }

} // namespace

extern "C" {

extern const calls xclmatch_shim_calls = {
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
    last_message,
};

int xclmatch_shim_last_errno() noexcept { return last_failure.error; }

// Opens a device by its address, or by its index if that is null.
loaded_device *xclmatch_shim_open(const char *address, unsigned index) noexcept {
  return pointer_from([&] {
    auto opened = std::make_unique<loaded_device>();
    opened->device = address ? xrt::device(std::string(address)) : xrt::device(index);
    return opened.release();
  });
}

int xclmatch_shim_load(loaded_device *card, const char *bytes, size_t size) noexcept {
  // cppcheck-suppress throwInNoexceptFunction ; `status_of` catches every exception.
  return status_of([&] {
    if (std::memcmp(bytes, "\177ELF", 4) == 0)
      return load_full_elf(card, bytes, size);
    const auto *image = reinterpret_cast<const axlf *>(bytes);
#ifdef HAS_HW_CONTEXT
    card->binary = card->device.register_xclbin(xrt::xclbin(image));
    card->context = xrt::hw_context(card->device, card->binary);
#else
    card->binary = card->device.load_xclbin(image);
#endif
  });
}

int xclmatch_shim_close(loaded_device *card) noexcept { return destroy(card); }

// The driver maps only the registers of a unit that is held exclusively, and the card's own context
// is a shared one. This constructor makes an exclusive context for the unit.
xrt::ip *xclmatch_shim_open_unit(loaded_device *card, const char *name) noexcept {
  return pointer_from([&] { return new xrt::ip(card->device, card->binary, name); });
}

int xclmatch_shim_read_register(xrt::ip *unit, uint32_t offset, uint32_t *word) noexcept {
  return status_of([&] { *word = unit->read_register(offset); });
}

int xclmatch_shim_write_register(xrt::ip *unit, uint32_t offset, uint32_t word) noexcept {
  return status_of([&] { unit->write_register(offset, word); });
}

int xclmatch_shim_close_unit(xrt::ip *unit) noexcept { return destroy(unit); }
}
