// Preloaded, it keeps a process that wakes from getting anything done while the file `starve`
// exists. The process is runnable all that time, as one under `nice` is on a busy host.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

int ppoll(struct pollfd *files, nfds_t count, const struct timespec *limit, const sigset_t *mask) {
  __typeof__(ppoll) *real = dlsym(RTLD_NEXT, "ppoll");
  const int ready = real(files, count, limit, mask);
  while (access("starve", F_OK) == 0)
    sched_yield();
  return ready;
}
