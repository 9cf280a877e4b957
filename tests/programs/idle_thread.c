// Preloaded, it gives a process one more thread, as a profiler's library does.

#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused) {
  pause();
  return unused;
}

__attribute__((constructor)) static void start(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
}
