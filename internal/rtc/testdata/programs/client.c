/* An ordinary user of NVRTC that prints all that the API says about a program, so
 * that runs with and without kernkiln can be compared.
 *
 *   client FILE [--header NAME TEXT] [--name EXPRESSION] [--save KIND PATH] OPTIONS...
 *
 * It opens the library named by $LIBRARY, or with -DLINKED calls the one that it was linked to.
 * $NAME, if set, is the name that it gives to the program. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library;
#ifdef LINKED
#include <nvrtc.h>
#define API(function) function
#else
typedef void *nvrtcProgram;
#define API(function) ((int (*)())dlsym(library, #function))
#endif

static const char *saved_kind = "", *saved_path, *expressions[16];
static int expression_count;

static void show(nvrtcProgram program, const char *kind, int (*get_size)(), int (*get)()) {
  size_t size = 77;
  unsigned long hash = 0;
  if (!get) return;
  int sized = get_size(program, &size);
  char *data = calloc(size + 1, 1);
  int got = get(program, data);
  for (size_t i = 0; i < size; i++) hash = hash * 1000003 + data[i];
  printf("%s: %d %d, %zu bytes, %lx; of null: %d\n", kind, sized, got, size, hash, get_size(program, NULL));
  if (!strcmp(kind, "ProgramLog")) fputs(data, stdout);
  if (!strcmp(kind, saved_kind)) {
    FILE *file = fopen(saved_path, "wb");
    fwrite(data, 1, strcmp(kind, "PTX") ? size : strlen(data), file);
    fclose(file);
  }
}
#define SHOW(kind) show(program, #kind, (int (*)())API(nvrtcGet##kind##Size), (int (*)())API(nvrtcGet##kind))

static void show_all(nvrtcProgram program) {
  SHOW(ProgramLog), SHOW(PTX), SHOW(CUBIN), SHOW(LTOIR), SHOW(OptiXIR);
  for (int i = 0; i <= expression_count; i++) {
    const char *name = "";
    int status = API(nvrtcGetLoweredName)(program, i < expression_count ? expressions[i] : "never_added", &name);
    printf("lowered: %d %s\n", status, name);
  }
#ifndef LINKED
  SHOW(NVVM), SHOW(TileIR);
  if (API(nvrtcGetPCHCreateStatus)) printf("pch: %d\n", API(nvrtcGetPCHCreateStatus)(program));
#endif
}

int main(int count, const char **args) {
  static char source[1 << 20];
  const char *names[16], *texts[16], *options[64];
  int header_count = 0, option_count = 0, major, minor;
  for (int i = 2; i < count; i++) {
    if (!strcmp(args[i], "--header")) names[header_count] = args[i + 1], texts[header_count++] = args[i + 2], i += 2;
    else if (!strcmp(args[i], "--save")) saved_kind = args[i + 1], saved_path = args[i + 2], i += 2;
    else if (!strcmp(args[i], "--name")) expressions[expression_count++] = args[++i];
    else options[option_count++] = args[i];
  }
  if (!fread(source, 1, sizeof source - 1, fopen(args[1], "rb"))) return 3;
#ifndef LINKED
  if (!(library = dlopen(getenv("LIBRARY"), RTLD_LAZY))) return puts(dlerror()), 3;
#endif
  nvrtcProgram program;
  API(nvrtcVersion)(&major, &minor);
  printf("version %d.%d\n", major, minor);
  printf("null program: %d %d\n", API(nvrtcCompileProgram)(NULL, 0, NULL), API(nvrtcCreateProgram)(NULL, source, NULL, 0, NULL, NULL));
  printf("create: %d\n", API(nvrtcCreateProgram)(&program, source, getenv("NAME") ? getenv("NAME") : args[1], header_count, texts, names));
  for (int i = 0; i < expression_count; i++) printf("add: %d\n", API(nvrtcAddNameExpression)(program, expressions[i]));
  show_all(program);
  int status = API(nvrtcCompileProgram)(program, option_count, options);
  printf("compile: %d\n", status);
  show_all(program);
  printf("add late: %d\n", API(nvrtcAddNameExpression)(program, "late"));
  printf("destroy: %d\n", API(nvrtcDestroyProgram)(&program));
  return status != 0;
}
