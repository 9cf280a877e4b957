// XRT's native API as C functions, for native.rs. It is compiled against the user's own XRT.
//
// No exception leaves this file: each function returns false or null, and fills in a `failure`.

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

// Older releases have no hardware contexts, and load a binary onto the device itself.
#if __has_include(<xrt/xrt_hw_context.h>)
#include <xrt/xrt_hw_context.h>
#define HAS_HW_CONTEXT 1
#endif

struct failure {
  int error;
  char message[512];
};

// The members go in reverse order.
struct loaded_device {
  xrt::device device;
#ifdef HAS_HW_CONTEXT
  xrt::hw_context context;
#else
  xrt::uuid binary;
#endif
};

namespace {

template <typename Work> auto guarded(failure *failed, Work work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception &thrown) {
    const auto *with_code = dynamic_cast<const std::system_error *>(&thrown);
    failed->error = with_code ? with_code->code().value() : 0;
    std::snprintf(failed->message, sizeof failed->message, "%s", thrown.what());
  } catch (...) {
    std::snprintf(failed->message, sizeof failed->message, "an unknown exception");
  }
  return {};
}

} // namespace

extern "C" {

// Opens a device by its address, or by its index if that is null.
loaded_device *xclmatch_shim_open(const char *address, unsigned index, failure *failed) noexcept {
  return guarded(failed, [&] {
    auto opened = std::make_unique<loaded_device>();
    opened->device = address ? xrt::device(std::string(address)) : xrt::device(index);
    return opened.release();
  });
}

bool xclmatch_shim_load(loaded_device *card, const axlf *image, failure *failed) noexcept {
  return guarded(failed, [&] {
#ifdef HAS_HW_CONTEXT
    card->context = xrt::hw_context(card->device, card->device.register_xclbin(xrt::xclbin(image)));
#else
    card->binary = card->device.load_xclbin(image);
#endif
    return true;
  });
}

xrt::kernel *xclmatch_shim_kernel(loaded_device *card, const char *name, failure *failed) noexcept {
#ifdef HAS_HW_CONTEXT
  return guarded(failed, [&] { return new xrt::kernel(card->context, name); });
#else
  return guarded(failed, [&] { return new xrt::kernel(card->device, card->binary, name); });
#endif
}

// `placement` is the number of a `Placement`.
xrt::bo *xclmatch_shim_buffer(loaded_device *card, xrt::kernel *kernel, int argument, size_t size,
                              int placement, failure *failed) noexcept {
  using flags = xrt::bo::flags;
  const flags kind = placement == 0   ? flags::normal
                     : placement == 1 ? flags::host_only
                                      : flags::cacheable;
  return guarded(failed,
                 [&] { return new xrt::bo(card->device, size, kind, kernel->group_id(argument)); });
}

bool xclmatch_shim_write(xrt::bo *buffer, size_t offset, const void *bytes, size_t size,
                         failure *failed) noexcept {
  return guarded(failed, [&] {
    buffer->write(bytes, size, offset);
    buffer->sync(XCL_BO_SYNC_BO_TO_DEVICE, size, offset);
    return true;
  });
}

bool xclmatch_shim_read(xrt::bo *buffer, size_t offset, void *bytes, size_t size,
                        failure *failed) noexcept {
  return guarded(failed, [&] {
    buffer->sync(XCL_BO_SYNC_BO_FROM_DEVICE, size, offset);
    buffer->read(bytes, size, offset);
    return true;
  });
}

xrt::run *xclmatch_shim_run(xrt::kernel *kernel, failure *failed) noexcept {
  return guarded(failed, [&] { return new xrt::run(*kernel); });
}

bool xclmatch_shim_set_buffer(xrt::run *run, int argument, const xrt::bo *buffer,
                              failure *failed) noexcept {
  return guarded(failed, [&] {
    run->set_arg(argument, *buffer);
    return true;
  });
}

bool xclmatch_shim_set_scalar(xrt::run *run, int argument, const void *bytes, size_t size,
                              failure *failed) noexcept {
  return guarded(failed, [&] {
    if (size % 4 == 0) {
      run->set_arg(argument, bytes, size);
      return true;
    }
    // XRT reads whole words.
    std::vector<uint32_t> words(size / 4 + 1);
    std::memcpy(words.data(), bytes, size);
    run->set_arg(argument, static_cast<const void *>(words.data()), 4 * words.size());
    return true;
  });
}

bool xclmatch_shim_start(xrt::run *run, failure *failed) noexcept {
  return guarded(failed, [&] {
    run->start();
    return true;
  });
}

// Gives the run's state, or 0.
int xclmatch_shim_wait(xrt::run *run, bool blocks, failure *failed) noexcept {
  return guarded(failed, [&]() -> int {
    if (!blocks) {
      const auto state = run->state();
      if (state < ERT_CMD_STATE_COMPLETED || state == ERT_CMD_STATE_SUBMITTED)
        return ERT_CMD_STATE_RUNNING;
    }
    // Only a wait readies a run that has ended for its next start.
    return run->wait();
  });
}

void xclmatch_shim_free_run(xrt::run *run) noexcept { delete run; }
void xclmatch_shim_free_buffer(xrt::bo *buffer) noexcept { delete buffer; }
void xclmatch_shim_free_kernel(xrt::kernel *kernel) noexcept { delete kernel; }
void xclmatch_shim_free_device(loaded_device *card) noexcept { delete card; }
}
