// xclmatch's checked launcher, for a card from xclmatch.hpp or xclmatch_xrt.hpp. It needs C++17.
//
// Launchers, buffers, views and runs keep their card programmed and leased. Every failure throws
// xclmatch::error.

#ifndef XCLMATCH_LAUNCH_HPP
#define XCLMATCH_LAUNCH_HPP

#include <array>
#include <chrono>
#include <iterator>
#include <limits>
#include <optional>
#include <type_traits>

#include "xclmatch.hpp"

namespace xclmatch {

namespace detail {
template <typename T> using plain = std::remove_cv_t<std::remove_reference_t<T>>;

// The type of the elements of a std::vector, an array or a span, with its const.
template <typename Range>
using element_in = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

template <typename T, typename = void> inline constexpr bool is_range = false;
template <typename T> inline constexpr bool is_range<T, std::void_t<element_in<T>>> = true;

template <typename T> constexpr xclmatch_element element_of() {
  static_assert(std::is_trivially_destructible_v<T> && !std::is_pointer_v<T>,
                "a kernel takes numbers, plain structs, xclmatch::buffer, and ranges such as "
                "std::vector; give a pointer its length with xclmatch::span");
  if constexpr (std::is_enum_v<T>)
    return element_of<std::underlying_type_t<T>>();
  else if constexpr (std::is_floating_point_v<T>)
    return {XCLMATCH_NUMBER_FLOAT, sizeof(T)};
  else if constexpr (std::is_signed_v<T>)
    return {XCLMATCH_NUMBER_SIGNED, sizeof(T)};
  else if constexpr (std::is_unsigned_v<T>)
    return {XCLMATCH_NUMBER_UNSIGNED, sizeof(T)};
  else
    return {XCLMATCH_NUMBER_NONE, sizeof(T)};
}

template <typename Object> using owner = std::unique_ptr<Object, void (*)(Object *)>;
} // namespace detail

// Elements that somebody else owns.
template <typename T> class span {
public:
  span(T *data, size_t size) noexcept : data_(data), size_(size) {}
  T *data() const noexcept { return data_; }
  size_t size() const noexcept { return size_; }
  T *begin() const noexcept { return data_; }
  T *end() const noexcept { return data_ + size_; }
  T &operator[](size_t index) const noexcept { return data_[index]; }

private:
  T *data_;
  size_t size_;
};

// A buffer's elements, with no copy. While it lives, they are sent before each run that is given
// the buffer, and fetched after it. Leave them alone until such a run has ended.
template <typename T> class view : public span<T> {
public:
  view(xclmatch_view *owned, size_t size) noexcept
      : span<T>(static_cast<T *>(xclmatch_view_data(owned)), size),
        view_(owned, xclmatch_view_free) {}

private:
  detail::owner<xclmatch_view> view_;
};

// Memory that stays on the card between runs. A launcher makes it.
template <typename T> class buffer {
public:
  size_t size() const noexcept { return size_; }

  // Replaces the elements from index `start` on.
  void write(const T *elements, size_t count, size_t start = 0) {
    detail::check(xclmatch_buffer_write(get(), start, elements, count));
  }
  template <typename Range, typename = detail::element_in<Range>>
  void write(const Range &elements, size_t start = 0) {
    write(std::data(elements), std::size(elements), start);
  }
  // Copies out the elements that the device has from index `start` on.
  void read(T *elements, size_t count, size_t start = 0) const {
    detail::check(xclmatch_buffer_read(get(), start, elements, count));
  }
  std::vector<T> to_vector() const {
    std::vector<T> elements(size_);
    read(elements.data(), size_);
    return elements;
  }

  xclmatch::view<const T> view() const { return {lend(XCLMATCH_PURPOSE_READ), size_}; }
  xclmatch::view<T> mutable_view() { return {lend(XCLMATCH_PURPOSE_CHANGE), size_}; }
  // Like mutable_view, for a caller who sets every element. It fetches nothing.
  xclmatch::view<T> overwrite() { return {lend(XCLMATCH_PURPOSE_OVERWRITE), size_}; }

  const xclmatch_buffer *get() const noexcept { return buffer_.get(); }

private:
  friend class launcher;
  buffer(xclmatch_buffer *owned, size_t size) noexcept
      : buffer_(owned, xclmatch_buffer_free), size_(size) {}

  xclmatch_view *lend(xclmatch_purpose purpose) const {
    xclmatch_view *made = nullptr;
    detail::check(xclmatch_buffer_view(get(), purpose, &made));
    return made;
  }

  detail::owner<xclmatch_buffer> buffer_;
  size_t size_;
};

namespace detail {
template <typename T> inline constexpr bool is_buffer = false;
template <typename T> inline constexpr bool is_buffer<buffer<T>> = true;

// An argument that a generated wrapper has taken.
struct parameter {
  explicit parameter(const xclmatch_argument &given) noexcept : argument(given) {}
  xclmatch_argument argument;
};

template <typename Given> xclmatch_argument argument_of(Given &&given) {
  using type = plain<Given>;
  if constexpr (std::is_base_of_v<parameter, type>) {
    return given.argument;
  } else if constexpr (is_buffer<type>) {
    const bool is_const = std::is_const_v<std::remove_reference_t<Given>>;
    return {XCLMATCH_FORM_BUFFER, is_const, {}, given.get(), 0};
  } else if constexpr (is_range<Given>) {
    using element = element_in<Given>;
    // A result in a temporary vector would be lost.
    const bool is_temporary =
        !std::is_lvalue_reference_v<Given> && !std::is_trivially_destructible_v<type>;
    return {XCLMATCH_FORM_ARRAY, std::is_const_v<element> || is_temporary,
            element_of<plain<element>>(), std::data(given), std::size(given)};
  } else {
    return {XCLMATCH_FORM_VALUE, 1, element_of<type>(), std::addressof(given), 1};
  }
}

template <typename Given, typename T> constexpr bool is_memory_of() {
  if constexpr (is_buffer<plain<Given>>)
    return std::is_void_v<T> || std::is_same_v<plain<Given>, buffer<T>>;
  else if constexpr (is_range<Given>)
    return std::is_void_v<T> || std::is_same_v<plain<element_in<Given>>, T>;
  else
    return false;
}
} // namespace detail

// These three are the parameters of generated wrappers. Each refers to what it was made from.

// A buffer or a range of T. With `void` it takes any element.
template <typename T> struct memory : detail::parameter {
  template <typename Given, std::enable_if_t<detail::is_memory_of<Given, T>(), int> = 0>
  memory(Given &&given) : parameter(detail::argument_of(std::forward<Given>(given))) {}
};

// An integer of any type. The launcher checks that its value fits.
struct integer : detail::parameter {
  template <typename T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
  integer(const T &given) : parameter(detail::argument_of(given)) {}
};

// A number or a struct of any type. The launcher checks its size.
struct value : detail::parameter {
  template <typename T, std::enable_if_t<!detail::is_memory_of<T, void>(), int> = 0>
  value(const T &given) : parameter(detail::argument_of(given)) {}
};

// A kernel that has been started. Destroying this does not stop it, which nothing can.
class run {
public:
  void wait() const {
    wait(std::chrono::duration<double>(std::numeric_limits<double>::infinity()));
  }
  // Throws if the kernel has not ended after `limit`. It can then be called again.
  void wait(std::chrono::duration<double> limit) const {
    detail::check(xclmatch_run_wait(run_.get(), limit.count()));
  }
  // How long it took on the host's clock, once it has succeeded.
  std::optional<std::chrono::duration<double>> duration() const {
    const double seconds = xclmatch_run_seconds(run_.get());
    if (seconds < 0)
      return std::nullopt;
    return std::chrono::duration<double>(seconds);
  }

private:
  friend class launcher;
  explicit run(xclmatch_run *owned) noexcept : run_(owned, xclmatch_run_free) {}

  detail::owner<xclmatch_run> run_;
};

// An NPU's instructions: by default the design's own; or the name of a file, its path or a pattern;
// or a stream or an ELF in a range such as std::vector<uint32_t>.
class instructions {
public:
  instructions() = default;
  instructions(const char *file) : file_(file) {}
  instructions(const std::string &file) : file_(file) {}
  template <typename Range, typename Element = detail::element_in<const Range>>
  instructions(const Range &words) : bytes_(std::in_place) {
    bytes_->assign(reinterpret_cast<const char *>(std::data(words)),
                   std::size(words) * sizeof(Element));
  }

private:
  friend class launcher;
  std::optional<std::string> file_, bytes_;
};

// Makes buffers for one kernel on one card, and runs it. It can be shared between threads.
//
// An argument is a number, a struct, a buffer, or a range such as std::vector. A range is copied to
// the card, and holds the result once `run` has returned. Make a buffer or a range const if the
// kernel only reads it. On an NPU, pass only the data.
class launcher {
public:
  // `kernel` is a name or a signature. What is left out must be the only choice.
  explicit launcher(const card &loaded, const std::string &kernel = "",
                    const instructions &code = {})
      : launcher_(nullptr, xclmatch_launcher_free) {
    xclmatch_launcher *made = nullptr;
    detail::check(xclmatch_launcher_new(loaded.get(), kernel.empty() ? nullptr : kernel.c_str(),
                                        code.file_ ? code.file_->c_str() : nullptr,
                                        code.bytes_ ? code.bytes_->data() : nullptr,
                                        code.bytes_ ? code.bytes_->size() : 0, &made));
    launcher_.reset(made);
  }

  // A buffer with these elements, in the bank that the named argument is wired to.
  template <typename Range, typename T = detail::plain<detail::element_in<const Range>>>
  xclmatch::buffer<T> buffer(const std::string &argument, const Range &elements) const {
    return make<T>(argument, std::data(elements), std::size(elements));
  }
  template <typename T>
  xclmatch::buffer<T> zeroed(const std::string &argument, size_t count) const {
    return make<T>(argument, nullptr, count);
  }

  // Sets how many work-items each later run of an OpenCL C kernel has, and how they are grouped.
  void set_work_size(const std::vector<size_t> &global, const std::vector<size_t> &local) {
    detail::check(xclmatch_launcher_set_work_size(launcher_.get(), global.data(), global.size(),
                                                  local.data(), local.size()));
  }

  // Runs the kernel, and waits for as long as that takes.
  template <typename... Given> void run(Given &&...given) const {
    const std::array<xclmatch_argument, sizeof...(Given)> all{
        detail::argument_of(std::forward<Given>(given))...};
    detail::check(xclmatch_launcher_run(launcher_.get(), all.data(), all.size()));
  }

  // Starts the kernel once the runs that it follows have ended. Its results go into buffers, so any
  // range must be const.
  template <typename... Given> xclmatch::run start(Given &&...given) const {
    const std::array<xclmatch_argument, sizeof...(Given)> all{
        detail::argument_of(std::forward<Given>(given))...};
    xclmatch_run *made = nullptr;
    detail::check(xclmatch_launcher_start(launcher_.get(), all.data(), all.size(), &made));
    return xclmatch::run(made);
  }

protected:
  // For generated wrappers. Throws unless an NPU's instructions need just these sizes in bytes.
  void expect_least_sizes(const std::vector<uint64_t> &sizes) const {
    detail::check(
        xclmatch_launcher_expect_least_sizes(launcher_.get(), sizes.data(), sizes.size()));
  }

private:
  template <typename T>
  xclmatch::buffer<T> make(const std::string &argument, const T *elements, size_t count) const {
    xclmatch_buffer *made = nullptr;
    detail::check(xclmatch_launcher_buffer(launcher_.get(), argument.c_str(),
                                           detail::element_of<T>(), elements, count, &made));
    return {made, count};
  }

  detail::owner<xclmatch_launcher> launcher_;
};

} // namespace xclmatch

#endif // XCLMATCH_LAUNCH_HPP
