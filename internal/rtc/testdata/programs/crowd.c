/* Compiles from several threads while it forks, and from the children, and checks every result. */
#define _GNU_SOURCE
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static nvrtcProgram create(long value) {
  char source[128];
  nvrtcProgram program;
  snprintf(source, sizeof source, "extern \"C\" __global__ void k(int *p) { *p = %ld; }", value);
  if (nvrtcCreateProgram(&program, source, "k.cu", 0, NULL, NULL)) exit(10);
  return program;
}

static void finish(nvrtcProgram program, long value) {
  char ptx[4096], wanted[32];
  const char *option = "-O3"; /* which only kernkiln accepts */
  snprintf(wanted, sizeof wanted, " %ld;", value);
  if (nvrtcCompileProgram(program, 1, &option) || nvrtcGetPTX(program, ptx) || !strstr(ptx, wanted)) exit(11);
  if (nvrtcDestroyProgram(&program)) exit(12);
}

static void *work(void *value) {
  for (int i = 0; i < 25; i++) finish(create((long)value), (long)value);
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)(7000 + i));
  nvrtcProgram inherited = create(8000);
  for (int i = 0; i < 10; i++) {
    int status;
    if (!fork()) finish(inherited, 8000), finish(create(9000), 9000), _exit(0);
    if (wait(&status) < 0 || status) return 13;
  }
  finish(inherited, 8000);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  return wait(NULL) == -1 ? puts("all right"), 0 : 14;
}
