// xclmatch for XRT's native API: one call gives each fitting device with its checked launcher, and
// with its xrt::device, xrt::hw_context and xrt::kernel. It is compiled against your XRT, and needs
// C++17.
//
// A card shares ownership of its list, as in xclmatch.hpp. Release XRT's own buffers and runs, and
// any copies of the handles, before the last card goes: the lease ends with it.

#ifndef XCLMATCH_XRT_HPP
#define XCLMATCH_XRT_HPP

#include "xclmatch_calls.hpp"
#include "xclmatch_launch.hpp"

namespace xclmatch {

// A card, an NPU, an edge board or an emulated device that holds its binary. Where an NPU has
// several designs, path, uuid, reason and companions are those of the first.
class xrt_card : private card {
public:
  explicit xrt_card(const card &entry) : card(entry) {}

  using card::address;
  using card::companions;
  using card::path;
  using card::reason;
  using card::uuid;

  // `kernel` is a name or a signature. What is left out must be the only choice.
  xclmatch::launcher launcher(const std::string &kernel = "", const instructions &code = {}) const {
    return xclmatch::launcher(*this, kernel, code);
  }
  // One of an NPU's designs, by the name that the request has given it. They all share buffers.
  xrt_card design(const std::string &name) const {
    xclmatch_cards *list = nullptr;
    detail::check(xclmatch_card_design(get(), name.c_str(), &list));
    return xrt_card(cards(list).front());
  }

  const xrt::device &device() const noexcept {
    return *static_cast<const xrt::device *>(xclmatch_card_xrt_device(get()));
  }
  // A design whose context or kernel you have taken is never closed to make room for another.
#if XCLMATCH_HAS_HW_CONTEXT
  const xrt::hw_context &context() const { return handles(nullptr).first->hardware; }
#endif
  // The first wanted kernel that this device serves. XRT has no xrt::kernel for a free-running or
  // user-managed one, so this throws std::out_of_range if only such kernels were wanted.
  xrt::kernel kernel() const {
    if (const xrt::kernel *found = handles(nullptr).second)
      return *found;
    throw std::out_of_range(address() + " has only free-running or user-managed kernels");
  }
  // Throws std::out_of_range for a kernel that it does not serve, or that XRT does not start.
  xrt::kernel kernel(const std::string &name) const {
    if (const xrt::kernel *found = handles(name.c_str()).second)
      return *found;
    throw std::out_of_range(address() + " has no kernel " + name + " that XRT can start");
  }

private:
  std::pair<const xrt_calls::context *, const xrt::kernel *> handles(const char *name) const {
    void *context = nullptr, *kernel = nullptr;
    detail::check(xclmatch_card_xrt_handles(get(), name, &context, &kernel));
    return {static_cast<xrt_calls::context *>(context), static_cast<xrt::kernel *>(kernel)};
  }
};

// XRT's own object for a buffer. The launcher neither checks nor orders what you do with it.
template <typename T> xrt::bo bo_of(const buffer<T> &memory) {
  void *found = nullptr;
  detail::check(xclmatch_buffer_xrt_bo(memory.get(), &found));
  return *static_cast<xrt::bo *>(found);
}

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

// Chooses, leases and loads every device that can run a wanted kernel. An NPU gets each design
// that is named, all or none. Throws xclmatch::error.
inline xrt_cards load_xrt(const request &wanted) {
  return xrt_cards(wanted.load_with_calls(&xrt_calls::all));
}

inline xrt_cards load_xrt(const std::string &kernel, const std::string &path) {
  return load_xrt(request(kernel).path(path));
}

} // namespace xclmatch

#endif // XCLMATCH_XRT_HPP
