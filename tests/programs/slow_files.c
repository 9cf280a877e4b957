/* Preloaded, it makes each open and each positioned read take a millisecond, as on NFS. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only for reading, so there is no mode to pass on. sysfs is never on a slow file system. */
int open64(const char *path, int flags, ...) {
  if (!strstr(path, "sys/"))
    usleep(1000);
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0);
}

ssize_t pread64(int file, void *bytes, size_t length, off64_t offset) {
  usleep(1000);
  return syscall(SYS_pread64, file, bytes, length, offset);
}
