/* Uses the parts of NVRTC that keep state: the flow callback, precompiled headers, and a second compile. */
#include <nvrtc.h>
#include <stdio.h>

static int cancel_if(void *wanted, void *unused) { return *(int *)wanted; }

static void compile(const char *title, const char *option, int *cancel, int times) {
  nvrtcProgram program;
  size_t size;
  nvrtcCreateProgram(&program, "#include \"value.h\"\n__global__ void k(int *p) { *p = VALUE; }", "k.cu", 0, NULL, NULL);
  if (cancel) nvrtcSetFlowCallback(program, cancel_if, cancel);
  while (times--) {
    char log[4096];
    printf("%s: %d", title, nvrtcCompileProgram(program, 1, &option));
    nvrtcGetPTXSize(program, &size), nvrtcGetProgramLog(program, log);
    printf(", %zu bytes, pch %d\n%s", size, nvrtcGetPCHCreateStatus(program), log);
  }
  nvrtcDestroyProgram(&program);
}

int main(void) {
  int yes = 1, no = 0;
  compile("cancelled", "-w", &yes, 1);
  compile("not cancelled", "-w", &no, 1);
  compile("twice", "-w", NULL, 2);
  compile("create", "--create-pch=value.pch", NULL, 1);
  compile("use", "--use-pch=value.pch", NULL, 1);
  nvrtcSetPCHHeapSize(4096);
  compile("small heap", "--create-pch=small.pch", NULL, 1);
}
