// A preloaded library that aborts a process which forks. Starting a fresh program does not.

#include <stdlib.h>

int fork(void) { abort(); }
