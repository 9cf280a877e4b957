// xclmatch for C++11 and later: the C library with destructors and exceptions.
//
// A card shares ownership of its list, so its handles stay valid while any copy of any card of
// that list lives. Do not release them yourself, and release your own queues and buffers first.

#ifndef XCLMATCH_HPP
#define XCLMATCH_HPP

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "xclmatch.h"

namespace xclmatch {

// A failed call. what() has the cause and the fix.
class error : public std::runtime_error {
public:
  explicit error(xclmatch_status status)
      : std::runtime_error(xclmatch_last_error()), status_(status),
        kind_(xclmatch_last_error_kind()), fix_(xclmatch_last_error_fix()) {}
  xclmatch_status status() const noexcept { return status_; }
  xclmatch_kind kind() const noexcept { return kind_; }
  // The fix alone, which is empty where none is known.
  const char *fix() const noexcept { return fix_.what(); }

private:
  xclmatch_status status_;
  xclmatch_kind kind_;
  // Unlike a string, this is copied without throwing.
  std::runtime_error fix_;
};

namespace detail {
inline void check(xclmatch_status status) {
  if (status != XCLMATCH_STATUS_OK)
    throw error(status);
}
} // namespace detail

class cards;
class launcher;

// A file that goes with a binary. `kind` is "instructions" or "model", and `fault` is empty unless
// the two do not go together. For instructions, `buffers` says how much of each buffer they read
// and write, if `knows_buffers` is true.
struct companion {
  std::string kind, path, fault;
  bool knows_buffers;
  std::vector<xclmatch_buffer_use> buffers;
};

// A card, or one compute unit of it. After select() its OpenCL handles are null.
class card {
public:
  std::string address() const { return xclmatch_card_address(get()); }
  std::string path() const { return xclmatch_card_path(get()); }
  std::string uuid() const { return xclmatch_card_uuid(get()); }
  std::string reason() const { return xclmatch_card_reason(get()); }
  std::vector<companion> companions() const {
    std::vector<companion> all;
    for (size_t i = 0; i < xclmatch_card_companion_count(get()); i++) {
      const char *fault = xclmatch_card_companion_fault(get(), i);
      std::vector<xclmatch_buffer_use> buffers;
      while (const auto *buffer = xclmatch_card_companion_buffer(get(), i, buffers.size()))
        buffers.push_back(*buffer);
      all.push_back({xclmatch_card_companion_kind(get(), i), xclmatch_card_companion_path(get(), i),
                     fault ? fault : "", xclmatch_card_companion_knows_buffers(get(), i) != 0,
                     buffers});
    }
    return all;
  }
  // Empty for a whole card.
  std::string unit_name() const {
    const char *name = xclmatch_card_unit_name(get());
    return name ? name : "";
  }

  cl_device_id device() const noexcept { return xclmatch_card_device(get()); }
  cl_context context() const noexcept { return xclmatch_card_context(get()); }
  cl_program program() const noexcept { return xclmatch_card_program(get()); }
  // By default the first wanted kernel that this card serves. Null for one that it does not.
  cl_kernel kernel(const char *name = nullptr) const noexcept {
    return xclmatch_card_kernel(get(), name);
  }

  // One entry for each compute unit of the wanted kernels.
  inline cards units() const;

protected:
  const xclmatch_card *get() const noexcept { return entry_.get(); }

private:
  friend class cards;
  friend class launcher;
  explicit card(std::shared_ptr<const xclmatch_card> entry) : entry_(std::move(entry)) {}

  std::shared_ptr<const xclmatch_card> entry_;
};

class cards : public std::vector<card> {
public:
  // Takes ownership of a list from the C API.
  explicit cards(xclmatch_cards *owned) {
    const std::shared_ptr<xclmatch_cards> list(owned, xclmatch_cards_free);
    for (size_t i = 0; i < xclmatch_cards_count(owned); ++i)
      push_back(card(std::shared_ptr<const xclmatch_card>(list, xclmatch_cards_get(owned, i))));
    for (size_t i = 0; xclmatch_cards_failure(owned, i); ++i)
      failures_.emplace_back(xclmatch_cards_failure(owned, i));
    for (size_t i = 0; xclmatch_cards_warning(owned, i); ++i)
      warnings_.emplace_back(xclmatch_cards_warning(owned, i));
  }

  // The cards that failed while others served every kernel.
  const std::vector<std::string> &failures() const noexcept { return failures_; }
  // The doubts that did not stop the call, such as an old file that is damaged or a busy card.
  const std::vector<std::string> &warnings() const noexcept { return warnings_; }

private:
  std::vector<std::string> failures_, warnings_;
};

inline cards card::units() const {
  xclmatch_cards *list = nullptr;
  detail::check(xclmatch_card_units(get(), &list));
  return cards(list);
}

// The kernels that are wanted. Each method calls the C function of a like name, which documents it.
class request {
public:
  explicit request(const std::string &kernel)
      : request_(xclmatch_request_new(kernel.c_str()), xclmatch_request_free) {}

  request &kernel(const std::string &name) {
    return checked(xclmatch_request_add_kernel(request_.get(), name.c_str()));
  }
  request &path(const std::string &place) {
    return checked(xclmatch_request_add_path(request_.get(), place.c_str()));
  }
  request &design(const std::string &pattern) {
    return checked(xclmatch_request_add_design(request_.get(), pattern.c_str()));
  }
  request &exclude(const std::string &pattern) {
    return checked(xclmatch_request_add_exclude(request_.get(), pattern.c_str()));
  }
  request &device(const std::string &selector) {
    return checked(xclmatch_request_add_device(request_.get(), selector.c_str()));
  }
  request &flags(uint32_t bits) {
    return checked(xclmatch_request_set_flags(request_.get(), bits));
  }
  request &wait(double seconds) {
    return checked(xclmatch_request_set_wait(request_.get(), seconds));
  }
  request &timeout(double seconds) {
    return checked(xclmatch_request_set_timeout(request_.get(), seconds));
  }
  request &count(size_t devices) {
    return checked(xclmatch_request_set_count(request_.get(), devices));
  }

  cards load() const { return list_from(xclmatch_load); }
  cards select() const { return list_from(xclmatch_select); }
  // For xclmatch_xrt.hpp.
  cards load_with_calls(const void *calls) const {
    xclmatch_cards *list = nullptr;
    detail::check(xclmatch_load_xrt(request_.get(), calls, &list));
    return cards(list);
  }

private:
  request &checked(xclmatch_status status) {
    detail::check(status);
    return *this;
  }
  cards list_from(xclmatch_status (*call)(const xclmatch_request *, xclmatch_cards **)) const {
    xclmatch_cards *list = nullptr;
    detail::check(call(request_.get(), &list));
    return cards(list);
  }

  std::unique_ptr<xclmatch_request, void (*)(xclmatch_request *)> request_;
};

} // namespace xclmatch

#endif // XCLMATCH_HPP
