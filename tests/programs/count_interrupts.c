// Prints a line for each SIGINT, and exits with their count when SIGRTMIN comes.

#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGINT);
  sigaddset(&both, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &both, NULL);
  setlinebuf(stdout);
  puts("ready");
  int count = 0;
  while (sigwaitinfo(&both, NULL) == SIGINT)
    printf("%d\n", ++count);
  return count;
}
