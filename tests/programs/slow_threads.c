/* Preloaded, it makes each thread that reads a file slow to end. When the process exits, it prints
 * how many such threads there were, and how many of them had not yet ended. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_key_t has_read;
static atomic_int started, ended;

static void end_slowly(void *unused) {
  (void)unused;
  usleep(300000);
  ended++;
}

__attribute__((constructor)) static void prepare(void) {
  pthread_key_create(&has_read, end_slowly);
}

__attribute__((destructor)) static void report(void) {
  fprintf(stderr, "%d threads, %d left\n", started, started - ended);
}

/* The delay makes a scan start more threads, even on a single core. */
ssize_t pread64(int file, void *bytes, size_t length, off64_t offset) {
  if (gettid() != getpid() && !pthread_getspecific(has_read)) {
    pthread_setspecific(has_read, &has_read);
    started++;
  }
  usleep(1000);
  return syscall(SYS_pread64, file, bytes, length, offset);
}
