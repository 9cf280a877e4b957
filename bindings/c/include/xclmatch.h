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

// What an argument's `data` points to.
typedef enum xclmatch_form {
  // One element.
  XCLMATCH_FORM_VALUE = 0,
  // An xclmatch_buffer.
  XCLMATCH_FORM_BUFFER = 1,
  // `count` elements, which are copied to the card for the run, and back after it.
  XCLMATCH_FORM_ARRAY = 2,
} xclmatch_form;

// How the bytes of a type are read.
typedef enum xclmatch_number {
  // As an integer with a sign.
  XCLMATCH_NUMBER_SIGNED = 0,
  // As an integer without one.
  XCLMATCH_NUMBER_UNSIGNED = 1,
  // As a floating-point number.
  XCLMATCH_NUMBER_FLOAT = 2,
  // As none of those. Only its size is checked, as for a struct.
  XCLMATCH_NUMBER_NONE = 3,
} xclmatch_number;

// What a view is for.
typedef enum xclmatch_purpose {
  // To read the elements.
  XCLMATCH_PURPOSE_READ = 0,
  // To read them and change them.
  XCLMATCH_PURPOSE_CHANGE = 1,
  // To set all of them, so that none is fetched.
  XCLMATCH_PURPOSE_OVERWRITE = 2,
} xclmatch_purpose;

// Memory on a card. It keeps the card programmed and leased.
typedef struct xclmatch_buffer xclmatch_buffer;

// One entry of a list.
typedef struct xclmatch_card xclmatch_card;

// A list of cards, or of one card's compute units.
typedef struct xclmatch_cards xclmatch_cards;

// One kernel on one card, with its arguments checked. It keeps the card programmed and leased, and can
// be shared between threads.
typedef struct xclmatch_launcher xclmatch_launcher;

// The kernels that are wanted, and where to look for them.
typedef struct xclmatch_request xclmatch_request;

// A kernel that has been started.
typedef struct xclmatch_run xclmatch_run;

// The host's side of a buffer. While it lives, that side is sent before each run that is given the
// buffer, and fetched after it.
typedef struct xclmatch_view xclmatch_view;

// How much of one buffer an NPU's instructions touch.
typedef struct xclmatch_buffer_use {
  // Its place among the kernel's data buffers. The first, which mlir-aie calls bo0, is 0.
  size_t index;
  // How many bytes from the buffer's start hold all that the NPU reads.
  uint64_t read;
  // How many bytes from the buffer's start hold all that the NPU writes.
  uint64_t written;
} xclmatch_buffer_use;

// The type of a value, or of the elements of a buffer or an array.
typedef struct xclmatch_element {
  // One of the values of xclmatch_number.
  int number;
  // Its size in bytes.
  size_t size;
} xclmatch_element;

// One argument of a kernel.
typedef struct xclmatch_argument {
  // One of the values of xclmatch_form.
  int form;
  // 1 if the kernel only reads the buffer or the array, and else 0.
  int is_const;
  // The type of a value, or of an array's elements.
  struct xclmatch_element element;
  // The value, the buffer or the array.
  const void *data;
  // The length of an array.
  size_t count;
} xclmatch_argument;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Frees a buffer. Its memory stays until its runs and views have ended.
void xclmatch_buffer_free(struct xclmatch_buffer *buffer);

// Replaces `count` elements from index `start` on.
enum xclmatch_status xclmatch_buffer_write(const struct xclmatch_buffer *buffer,
                                           size_t start,
                                           const void *elements,
                                           size_t count);

// Copies out `count` elements from index `start` on, as the device has them.
enum xclmatch_status xclmatch_buffer_read(const struct xclmatch_buffer *buffer,
                                          size_t start,
                                          void *elements,
                                          size_t count);

// Lends a buffer's elements with no copy. `purpose` is one of the values of xclmatch_purpose. The caller
// owns *view, and frees it with xclmatch_view_free.
enum xclmatch_status xclmatch_buffer_view(const struct xclmatch_buffer *buffer,
                                          int purpose,
                                          struct xclmatch_view **view);

// The first element of a view. Leave the elements alone while a run has the buffer. Borrowed from the
// view.
void *xclmatch_view_data(const struct xclmatch_view *view);

// Frees a view.
void xclmatch_view_free(struct xclmatch_view *view);

// For xclmatch_xrt.hpp. Gives a buffer's xrt::bo, which is borrowed from the buffer.
enum xclmatch_status xclmatch_buffer_xrt_bo(const struct xclmatch_buffer *buffer, void **bo);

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

// Makes a launcher for a loaded card or a unit. `kernel` is a name or a signature. An NPU's
// `instructions` are the name of a file, its path or a pattern; or else `bytes` has `size` bytes of them.
// What is NULL must be the only choice. The caller owns *launcher, and frees it with
// xclmatch_launcher_free.
enum xclmatch_status xclmatch_launcher_new(const struct xclmatch_card *card,
                                           const char *kernel,
                                           const char *instructions,
                                           const void *bytes,
                                           size_t size,
                                           struct xclmatch_launcher **launcher);

// Frees a launcher. Its buffers and its runs stay valid.
void xclmatch_launcher_free(struct xclmatch_launcher *launcher);

// Makes a buffer in the bank of the named argument, with `count` of these elements, or with zeros if they
// are NULL. The caller owns *buffer, and frees it with xclmatch_buffer_free.
enum xclmatch_status xclmatch_launcher_buffer(const struct xclmatch_launcher *launcher,
                                              const char *argument,
                                              struct xclmatch_element element,
                                              const void *elements,
                                              size_t count,
                                              struct xclmatch_buffer **buffer);

// Sets the global and the local sizes of an OpenCL C kernel's later runs. No other thread may use the
// launcher meanwhile.
enum xclmatch_status xclmatch_launcher_set_work_size(struct xclmatch_launcher *launcher,
                                                     const size_t *global,
                                                     size_t global_count,
                                                     const size_t *local,
                                                     size_t local_count);

// For generated wrappers. Fails unless an NPU's instructions need buffers of just these sizes in bytes.
enum xclmatch_status xclmatch_launcher_expect_least_sizes(const struct xclmatch_launcher *launcher,
                                                          const uint64_t *sizes,
                                                          size_t count);

// Checks the arguments, runs the kernel, and waits for as long as that takes.
enum xclmatch_status xclmatch_launcher_run(const struct xclmatch_launcher *launcher,
                                           const struct xclmatch_argument *arguments,
                                           size_t count);

// Checks the arguments and starts the kernel. An array must be const, and need not outlast the call. The
// caller owns *run, and frees it with xclmatch_run_free.
enum xclmatch_status xclmatch_launcher_start(const struct xclmatch_launcher *launcher,
                                             const struct xclmatch_argument *arguments,
                                             size_t count,
                                             struct xclmatch_run **run);

// Waits until the kernel has ended, for at most so many seconds, which may be infinity. After a time-out
// it can be called again.
enum xclmatch_status xclmatch_run_wait(const struct xclmatch_run *run,
                                       double seconds);

// How many seconds a run took on the host's clock, or -1 unless it has succeeded.
double xclmatch_run_seconds(const struct xclmatch_run *run);

// Frees a run. That does not stop the kernel, which nothing can.
void xclmatch_run_free(struct xclmatch_run *run);

// For xclmatch_xrt.hpp. Like xclmatch_load, for any kind of device. `calls` is the table in
// xclmatch_calls.hpp, and lasts as long as the process.
enum xclmatch_status xclmatch_load_xrt(const struct xclmatch_request *request,
                                       const void *calls,
                                       struct xclmatch_cards **cards);

// For xclmatch_xrt.hpp. Gives one of an NPU's designs as a list of one card. The caller owns *design,
// and frees it with xclmatch_cards_free before or after the card's own list.
enum xclmatch_status xclmatch_card_design(const struct xclmatch_card *card,
                                          const char *name,
                                          struct xclmatch_cards **design);

// For xclmatch_xrt.hpp. The card's xrt::device; NULL unless it is from xclmatch_load_xrt. Borrowed from
// the list.
void *xclmatch_card_xrt_device(const struct xclmatch_card *card);

// For xclmatch_xrt.hpp. Gives the card's context, and its wanted kernel of this name, or with a NULL
// name the first. *kernel is NULL if there is none such. Both are borrowed from the list.
enum xclmatch_status xclmatch_card_xrt_handles(const struct xclmatch_card *card,
                                               const char *name,
                                               void **context,
                                               void **kernel);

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
// "gemm*". With several, any of them will do, but xclmatch_xrt.hpp gives an NPU one design for each.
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
