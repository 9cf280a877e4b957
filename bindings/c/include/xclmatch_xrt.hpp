// xclmatch for XRT's native API: one call gives each fitting device's xrt::device,
// xrt::hw_context and xrt::kernel. It is compiled against your XRT, and needs C++17.
//
// A card shares ownership of its list, as in xclmatch.hpp. Release your own buffers and runs, and
// any copies of the handles, before the last card goes: the lease ends with it.

#ifndef XCLMATCH_XRT_HPP
#define XCLMATCH_XRT_HPP

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <system_error>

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
#define XCLMATCH_HAS_FULL_ELF 1
#else
#define XCLMATCH_HAS_FULL_ELF 0
#endif

#include "xclmatch.hpp"

namespace xclmatch {

namespace detail {
// The members are destroyed from the last to the first, which is the order that XRT wants.
struct xrt_handles {
  xrt::device device;
#if XCLMATCH_HAS_HW_CONTEXT
  xrt::hw_context context;
#endif
  std::vector<std::pair<std::string, xrt::kernel>> kernels;
};

#if XCLMATCH_HAS_FULL_ELF
inline void load_full_elf(xrt_handles &made, const xclmatch_download &download, int &step) {
  std::istringstream bytes(std::string(static_cast<const char *>(download.bytes), download.size));
  made.context = xrt::hw_context(made.device, xrt::elf(bytes));
  step = XCLMATCH_STEP_KERNEL;
  for (const char *const *name = download.kernels; *name; ++name)
    made.kernels.emplace_back(*name, xrt::ext::kernel(made.context, *name));
}
#else
inline void load_full_elf(xrt_handles &, const xclmatch_download &, int &) {
  throw std::system_error(ENOPKG, std::generic_category(), "build against XRT 2.19 or later");
}
#endif

inline void load_into(xrt_handles &made, const xclmatch_download &download, int &step) {
  step = XCLMATCH_STEP_OPEN;
  made.device = download.address ? xrt::device(std::string(download.address))
                                 : xrt::device(static_cast<unsigned>(download.index));
  step = XCLMATCH_STEP_DOWNLOAD;
  if (std::memcmp(download.bytes, "\177ELF", 4) == 0)
    return load_full_elf(made, download, step);
  const auto *image = static_cast<const axlf *>(download.bytes);
#if XCLMATCH_HAS_HW_CONTEXT
  made.context = xrt::hw_context(made.device, made.device.register_xclbin(xrt::xclbin(image)));
#else
  const xrt::uuid uuid = made.device.load_xclbin(image);
#endif
  step = XCLMATCH_STEP_KERNEL;
  for (const char *const *name = download.kernels; *name; ++name) {
#if XCLMATCH_HAS_HW_CONTEXT
    made.kernels.emplace_back(*name, xrt::kernel(made.context, *name));
#else
    made.kernels.emplace_back(*name, xrt::kernel(made.device, uuid, *name));
#endif
  }
}

inline void *open_xrt(const xclmatch_download *download, xclmatch_failure *failure) noexcept {
  try {
    auto made = std::make_unique<xrt_handles>();
    load_into(*made, *download, failure->step);
    return made.release();
  } catch (const std::exception &thrown) {
    const auto *with_code = dynamic_cast<const std::system_error *>(&thrown);
    failure->error = with_code ? with_code->code().value() : 0;
    std::snprintf(failure->words, sizeof failure->words, "%s", thrown.what());
  } catch (...) {
    failure->error = 0;
  }
  return nullptr;
}

inline void close_xrt(void *handles) noexcept { delete static_cast<xrt_handles *>(handles); }
} // namespace detail

// A card, an NPU, an edge board or an emulated device that holds its binary.
class xrt_card : private card {
public:
  explicit xrt_card(const card &entry) : card(entry) {}

  using card::address;
  using card::companions;
  using card::path;
  using card::reason;
  using card::uuid;

  const xrt::device &device() const noexcept { return handles().device; }
#if XCLMATCH_HAS_HW_CONTEXT
  const xrt::hw_context &context() const noexcept { return handles().context; }
#endif
  // The first wanted kernel that this device serves. XRT has no xrt::kernel for a free-running or
  // user-managed one, so this throws std::out_of_range if only such kernels were wanted.
  xrt::kernel kernel() const {
    if (handles().kernels.empty())
      throw std::out_of_range(address() + " has only free-running or user-managed kernels");
    return handles().kernels.front().second;
  }
  // Throws std::out_of_range for a kernel that it does not serve, or that XRT does not start.
  xrt::kernel kernel(const std::string &name) const {
    const auto &all = handles().kernels;
    const auto is_named = [&name](const auto &entry) { return entry.first == name; };
    const auto found = std::find_if(all.begin(), all.end(), is_named);
    if (found == all.end())
      throw std::out_of_range(address() + " has no kernel " + name + " that XRT can start");
    return found->second;
  }

private:
  const detail::xrt_handles &handles() const noexcept {
    return *static_cast<const detail::xrt_handles *>(xclmatch_card_handles(get()));
  }
};

class xrt_cards : public std::vector<xrt_card> {
public:
  explicit xrt_cards(const cards &list)
      : std::vector<xrt_card>(list.begin(), list.end()), failures_(list.failures()),
        warnings_(list.warnings()) {}

  // The devices that failed while others served every kernel.
  const std::vector<std::string> &failures() const noexcept { return failures_; }
  // The doubts that did not stop the call, such as an old file that is damaged or a busy card.
  const std::vector<std::string> &warnings() const noexcept { return warnings_; }

private:
  std::vector<std::string> failures_, warnings_;
};

// Chooses, leases and loads every device that can run a wanted kernel. Throws xclmatch::error.
inline xrt_cards load_xrt(const request &wanted) {
  return xrt_cards(wanted.load_with(detail::open_xrt, detail::close_xrt));
}

inline xrt_cards load_xrt(const std::string &kernel, const std::string &path) {
  return load_xrt(request(kernel).path(path));
}

} // namespace xclmatch

#endif // XCLMATCH_XRT_HPP
