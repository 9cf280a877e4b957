// Preloaded, it fails a process's first FAILING_FORKS forks, as when its user is at `ulimit -u`.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

pid_t fork(void) {
  static int forks;
  if (forks++ < atoi(getenv("FAILING_FORKS"))) {
    errno = EAGAIN;
    return -1;
  }
  return ((pid_t(*)(void))dlsym(RTLD_NEXT, "fork"))();
}
