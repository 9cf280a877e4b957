// What the feature `xrt` compiles against the user's own XRT, for shim.rs: the table of calls, and
// the registers of a unit.

#include "xclmatch_calls.hpp"

#if XRT_VERSION_CODE >= XRT_VERSION(2, 19)
#include <xrt/experimental/xrt_ip.h>
#else
#include <experimental/xrt_ip.h>
#endif

using namespace xclmatch::xrt_calls;

extern "C" {

const table *xclmatch_shim_calls() noexcept { return &all; }

// The driver maps only the registers of a unit that is held exclusively, and the card's own context
// is a shared one. This constructor makes an exclusive context for the unit.
xrt::ip *xclmatch_shim_open_unit(context *card, const char *name) noexcept {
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
