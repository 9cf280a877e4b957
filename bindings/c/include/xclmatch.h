// xclmatch: load FPGA kernels on every card that can run them. Generated from the Rust source.
//
// Ownership. A pointer is borrowed unless its function says "the caller owns". Strings that you
// pass are copied. What a card returns stays valid until xclmatch_cards_free on its list; do not
// release those OpenCL handles yourself, and release your own queues and buffers first.
//
// Any pointer may be NULL: the call then fails, returns NULL or 0, or frees nothing.

#ifndef XCLMATCH_H
#define XCLMATCH_H

#include <stddef.h>
#include <stdint.h>

// As in <CL/cl.h>, which may be included before or after this file, or not at all.
typedef struct _cl_context *cl_context;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;

// Take only the best device, with a binary that holds every wanted kernel.
#define XCLMATCH_ONE_DEVICE 1

// Admit pairs whose verdict is "unknown". A wrong download can crash the host.
#define XCLMATCH_FORCE 2

// Take no lease, and share a device that holds the binary already.
#define XCLMATCH_NO_LEASE 4

// Where several designs share a kernel's name, take the one that was built last.
#define XCLMATCH_NEWEST 8

// Also open the archives met in folders.
#define XCLMATCH_ARCHIVES 16

// On an edge board, load the chosen binary's firmware app in place of the one that runs.
#define XCLMATCH_SWITCH_APP 32

// The result of a call. xclmatch_last_error has the words for anything but OK.
typedef enum xclmatch_status {
  // Success.
  XCLMATCH_STATUS_OK = 0,
  // No binary fits, and waiting for other jobs would not help.
  XCLMATCH_STATUS_NO_FIT = 1,
  // An argument is wrong.
  XCLMATCH_STATUS_USAGE = 2,
  // A file or folder cannot be read.
  XCLMATCH_STATUS_INPUT = 3,
  // XRT or OpenCL is missing or badly set up.
  XCLMATCH_STATUS_SETUP = 4,
  // A device failed.
  XCLMATCH_STATUS_DEVICE = 5,
  // A bug in xclmatch.
  XCLMATCH_STATUS_INTERNAL = 6,
  // A device would serve, and somebody else has it. A later try may succeed.
  XCLMATCH_STATUS_BUSY = 7,
} xclmatch_status;

// What kind of failure a call met. It is also there for a call that returns no status.
typedef enum xclmatch_kind {
  // No call on this thread has failed.
  XCLMATCH_KIND_NONE = 0,
  // No binary fits, and waiting for other jobs would not help.
  XCLMATCH_KIND_NO_FIT = 1,
  // An argument is wrong.
  XCLMATCH_KIND_USAGE = 2,
  // A file or folder cannot be read.
  XCLMATCH_KIND_INPUT = 3,
  // XRT or OpenCL is missing or badly set up.
  XCLMATCH_KIND_SETUP = 4,
  // A device failed.
  XCLMATCH_KIND_DEVICE = 5,
  // A bug in xclmatch.
  XCLMATCH_KIND_INTERNAL = 6,
  // A device would serve, and somebody else has it. A later try may succeed.
  XCLMATCH_KIND_BUSY = 7,
} xclmatch_kind;

// What XRT was asked to do.
typedef enum xclmatch_step {
  // Open the device.
  XCLMATCH_STEP_OPEN = 0,
  // Load the binary, or create a hardware context for it.
  XCLMATCH_STEP_DOWNLOAD = 1,
  // Create a kernel.
  XCLMATCH_STEP_KERNEL = 2,
} xclmatch_step;

// One entry of a list.
typedef struct xclmatch_card xclmatch_card;

// A list of cards, or of one card's compute units.
typedef struct xclmatch_cards xclmatch_cards;

// The kernels that are wanted, and where to look for them.
typedef struct xclmatch_request xclmatch_request;

// How much of one buffer an NPU's instructions touch.
typedef struct xclmatch_buffer_use {
  // Its place among the kernel's data buffers. The first, which mlir-aie calls bo0, is 0.
  size_t index;
  // How many bytes from the buffer's start hold all that the NPU reads.
  uint64_t read;
  // How many bytes from the buffer's start hold all that the NPU writes.
  uint64_t written;
} xclmatch_buffer_use;

// A leased device, and the checked bytes that it is to get. Valid during the call that gets it.
typedef struct xclmatch_download {
  // The PCI address; NULL for an edge board or an emulated device.
  const char *address;
  // XRT's index for a device that has no address.
  size_t index;
  // The binary. It is an xclbin, or a full ELF for an NPU.
  const void *bytes;
  // Its length.
  size_t size;
  // The wanted kernels that it holds, with NULL after the last.
  const char *const *kernels;
} xclmatch_download;

// Why a device could not be loaded.
typedef struct xclmatch_failure {
  // The step that failed, as one of the values of xclmatch_step.
  int step;
  // The driver's errno with either sign, or 0.
  int error;
  // XRT's own words, ending in NUL.
  char words[512];
} xclmatch_failure;

// Loads one device, and gives its handles; or fills in the failure, and gives NULL.
typedef void *(*xclmatch_open)(const struct xclmatch_download*, struct xclmatch_failure*);

// Releases the handles of one device.
typedef void (*xclmatch_close)(void*);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Releases each card's kernels, program, context and lease, in that order.
void xclmatch_cards_free(struct xclmatch_cards *cards);

// The number of entries.
size_t xclmatch_cards_count(const struct xclmatch_cards *cards);

// An entry, borrowed from the list; NULL past the end.
const struct xclmatch_card *xclmatch_cards_get(const struct xclmatch_cards *cards, size_t index);

// Why a chosen card failed while the others served every kernel. Borrowed from the list; NULL
// past the last failure.
const char *xclmatch_cards_failure(const struct xclmatch_cards *cards, size_t index);

// A doubt that did not stop the call, such as an old file that is damaged or a card that was busy.
// Borrowed from the list; NULL past the last warning.
const char *xclmatch_cards_warning(const struct xclmatch_cards *cards, size_t index);

// The PCI address, as xrt::device takes it. Borrowed from the list.
const char *xclmatch_card_address(const struct xclmatch_card *card);

// The binary's path. Borrowed from the list.
const char *xclmatch_card_path(const struct xclmatch_card *card);

// How many files go with the binary: its NPU instructions, or its Vitis AI models.
size_t xclmatch_card_companion_count(const struct xclmatch_card *card);

// "instructions" or "model", or NULL past the last. Borrowed from the list.
const char *xclmatch_card_companion_kind(const struct xclmatch_card *card, size_t index);

// A companion's path, or NULL past the last. Borrowed from the list.
const char *xclmatch_card_companion_path(const struct xclmatch_card *card, size_t index);

// Why a companion does not go with the binary, or NULL if it does. Borrowed from the list.
const char *xclmatch_card_companion_fault(const struct xclmatch_card *card, size_t index);

// 1 if a companion is instructions whose buffers are known, and else 0. `xclmatch info` says why not.
int xclmatch_card_companion_knows_buffers(const struct xclmatch_card *card,
                                          size_t index);

// One of the buffers that a companion's instructions use, or NULL past the last. `place` counts
// only those that are used. Borrowed from the list.
const struct xclmatch_buffer_use *xclmatch_card_companion_buffer(const struct xclmatch_card *card,
                                                                 size_t index,
                                                                 size_t place);

// The binary's UUID. Borrowed from the list.
const char *xclmatch_card_uuid(const struct xclmatch_card *card);

// Why the binary fits, and why it was preferred. Borrowed from the list.
const char *xclmatch_card_reason(const struct xclmatch_card *card);

// A compute unit's name; NULL for a whole card. Borrowed from the list.
const char *xclmatch_card_unit_name(const struct xclmatch_card *card);

// What the `open` of xclmatch_load_with gave for this card; otherwise NULL. Borrowed from the list.
void *xclmatch_card_handles(const struct xclmatch_card *card);

// The OpenCL device. Borrowed from the list.
cl_device_id xclmatch_card_device(const struct xclmatch_card *card);

// A context on that device. Borrowed from the list.
cl_context xclmatch_card_context(const struct xclmatch_card *card);

// The built program. Borrowed from the list.
cl_program xclmatch_card_program(const struct xclmatch_card *card);

// The wanted kernel of this name, or with a NULL name the first that this card serves; NULL if
// it does not serve it. Borrowed from the list.
cl_kernel xclmatch_card_kernel(const struct xclmatch_card *card, const char *name);

// Splits a loaded card into one entry for each compute unit of the wanted kernels. The caller
// owns *units, and frees it with xclmatch_cards_free before or after the card's own list.
enum xclmatch_status xclmatch_card_units(const struct xclmatch_card *card,
                                         struct xclmatch_cards **units);

// Like xclmatch_load, for any kind of device, with `open` making the calls into XRT. It runs for
// each device on a thread of its own, and `close` runs on any thread before that device's lease
// ends. xclmatch_card_handles gives what `open` gave.
enum xclmatch_status xclmatch_load_with(const struct xclmatch_request *request,
                                        xclmatch_open open,
                                        xclmatch_close close,
                                        struct xclmatch_cards **cards);

// Starts a request for a kernel: a name, or a signature such as "vadd(int*, int*, int)".
// The caller owns the result, and frees it with xclmatch_request_free.
struct xclmatch_request *xclmatch_request_new(const char *kernel);

// Frees a request. Lists that it gave stay valid.
void xclmatch_request_free(struct xclmatch_request *request);

// Asks for a further kernel. Kernels in different binaries go to different cards.
enum xclmatch_status xclmatch_request_add_kernel(struct xclmatch_request *request,
                                                 const char *kernel);

// Adds a file or folder to search. Without any, the usual search paths apply.
enum xclmatch_status xclmatch_request_add_path(struct xclmatch_request *request, const char *path);

// Adds devices to choose among, by PCI address, XRT's index, board or shell name.
enum xclmatch_status xclmatch_request_add_device(struct xclmatch_request *request,
                                                 const char *selector);

// Sets any of the XCLMATCH_ flags above, and clears the others. A count that was set stays, unless
// XCLMATCH_ONE_DEVICE is among them.
enum xclmatch_status xclmatch_request_set_flags(struct xclmatch_request *request, uint32_t flags);

// Keeps only the binaries whose file stem, or one of whose folders, matches a pattern such as
// "gemm*". With several, any of them will do.
enum xclmatch_status xclmatch_request_add_design(struct xclmatch_request *request,
                                                 const char *pattern);

// Leaves out the files and folders that match a pattern such as "_x*".
enum xclmatch_status xclmatch_request_add_exclude(struct xclmatch_request *request,
                                                  const char *pattern);

// Sets how long to wait for busy devices. The default is not to wait.
enum xclmatch_status xclmatch_request_set_wait(struct xclmatch_request *request, double seconds);

// Sets how long a download may take before its card counts as failed. The default is 600.
enum xclmatch_status xclmatch_request_set_timeout(struct xclmatch_request *request, double seconds);

// Takes this many devices, all or none, with one binary that holds every wanted kernel.
enum xclmatch_status xclmatch_request_set_count(struct xclmatch_request *request, size_t count);

// Chooses, leases and programs the cards. On success the caller owns *cards, which is never
// empty, and frees it with xclmatch_cards_free. On failure *cards is NULL.
enum xclmatch_status xclmatch_load(const struct xclmatch_request *request,
                                   struct xclmatch_cards **cards);

// Like xclmatch_load, but only chooses and leases. The cards have a path
// and an address, and no OpenCL handles.
enum xclmatch_status xclmatch_select(const struct xclmatch_request *request,
                                     struct xclmatch_cards **cards);

// xclmatch_load in one call: `kernel` from `path` on every card that can run it.
enum xclmatch_status xclmatch_load_kernel(const char *kernel,
                                          const char *path,
                                          struct xclmatch_cards **cards);

// The cause and the fix of this thread's last failure. Never NULL. Borrowed until this thread's
// next failing call.
const char *xclmatch_last_error(void);

// The kind of this thread's last failure.
enum xclmatch_kind xclmatch_last_error_kind(void);

// The fix alone, which is empty where none is known. Borrowed like xclmatch_last_error.
const char *xclmatch_last_error_fix(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* XCLMATCH_H */
