// An OpenCL vendor library that misbehaves. Compile it with -DHANG, -DCRASH or neither, for one
// that only returns an error.

#include <signal.h>
#include <string.h>
#include <unistd.h>

int clIcdGetPlatformIDsKHR(unsigned entries, void **platforms, unsigned *count) {
  (void)entries, (void)platforms, (void)count;
#if defined(HANG)
  for (;;)
    pause();
#elif defined(CRASH)
  raise(SIGSEGV);
#endif
  return -6;
}

void *clGetExtensionFunctionAddress(const char *name) {
  return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : (void *)clIcdGetPlatformIDsKHR;
}
