/* The drop-in library: it forwards nvrtcCompileProgram to kernkiln, and answers
 * later questions about that program from the reply. Every other call goes to the
 * real libnvrtc, and so does a compile that kernkiln does not answer.
 *
 * It is preloaded. A program that links to NVRTC binds to the functions here, and
 * one that opens NVRTC gets them from the dlsym here. Handles are the real library's.
 * The message format is that of the Go package message. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SUCCESS = 0, INTERNAL_ERROR = 11 };
#define CALLER __builtin_return_address(0)

/* Finding the real library. */

typedef void *lookup_function(void *, const char *);

static lookup_function *real_dlsym(void) {
  static lookup_function *known;
  static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
  lookup_function *found = __atomic_load_n(&known, __ATOMIC_RELAXED);
  for (int i = 0; !found && i < 3; i++) {
    found = (lookup_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    __atomic_store_n(&known, found, __ATOMIC_RELAXED);
  }
  return found;
}

/* The handle of the library that holds an address. It is never closed, so it stays valid. */
static void *holder(void *address) {
  Dl_info info, self;
  if (!address || !dladdr(address, &info) || !dladdr((void *)holder, &self) || info.dli_fbase == self.dli_fbase) return NULL;
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

static void *nvrtc_under(void *scope) { return scope ? holder(real_dlsym()(scope, "nvrtcVersion")) : NULL; }

/* The NVRTC that the user chose, else the program's own. */
static void *chosen(void *own) {
  const char *path = getenv("KERNKILN_RTC_LIBRARY");
  return own && path ? dlopen(path, RTLD_LAZY) : own;
}

/* The NVRTC that the code at an address would have reached without this library. */
static void *nvrtc_of(void *caller) {
  void *own = nvrtc_under(holder(caller));
  return chosen(own ? own : nvrtc_under(RTLD_NEXT));
}

typedef int nvrtc_function(void *, void *, void *, void *, void *, void *);
static int missing(void) { return INTERNAL_ERROR; }

/* Every argument of the API is an integer or a pointer, and so travels alike. */
static nvrtc_function *real(void *nvrtc, const char *name) {
  void *function = nvrtc ? real_dlsym()(nvrtc, name) : NULL;
  return (nvrtc_function *)(function ? function : (void *)missing);
}
#define PASS_(function, a, b, c, d, e, f, ...) \
  function((void *)(intptr_t)(a), (void *)(intptr_t)(b), (void *)(intptr_t)(c), (void *)(intptr_t)(d), (void *)(e), (void *)(f))
#define PASS(function, ...) PASS_(function, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* Messages. */

struct message { char *data; uint64_t size, room; int incomplete; };
struct field { int32_t status; uint64_t size; const char *data; };

static void append(struct message *m, const void *data, size_t size) {
  if (m->size + size > m->room) {
    char *grown = realloc(m->data, 2 * (m->size + size));
    if (!grown) { m->incomplete = 1; return; }
    m->data = grown, m->room = 2 * (m->size + size);
  }
  if (size) memcpy(m->data + m->size, data, size);
  m->size += size;
}

static void add(struct message *m, const char *key, const void *data, uint64_t size) {
  int32_t status = SUCCESS;
  append(m, key, strlen(key) + 1), append(m, &status, 4), append(m, &size, 8), append(m, data, size);
}

/* A null where a string belongs leaves the program to the real library. */
static void add_text(struct message *m, const char *key, const char *text) {
  if (text) add(m, key, text, strlen(text));
  else m->incomplete = 1;
}

static int find(const struct message *m, const char *prefix, const char *name, struct field *field) {
  for (uint64_t at = 0; at < m->size; at = field->data + field->size - m->data) {
    const char *key = m->data + at, *numbers = key + strlen(key) + 1;
    memcpy(&field->status, numbers, 4), memcpy(&field->size, numbers + 4, 8), field->data = numbers + 12;
    if (!strncmp(key, prefix, strlen(prefix)) && !strcmp(key + strlen(prefix), name)) return 1;
  }
  return 0;
}

static void clear(struct message *m) { free(m->data), memset(m, 0, sizeof *m); }

/* Programs. As with the real library, one thread at a time uses each. */

struct program {
  struct program *next;
  void *handle, *nvrtc, *payload;
  int (*callback)(void *, void *);
  struct message request, reply;
};

static struct program *programs[1024];
#define BUCKET(handle) (&programs[(uintptr_t)(handle) / 16 % 1024])

/* Also held while the real library creates and destroys, so that no fork copies its lock taken. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
__attribute__((constructor)) static void guard_forks(void) { pthread_atfork(lock, unlock, unlock); }

static struct program **link_to(void *handle) {
  struct program **link = BUCKET(handle);
  while (*link && (*link)->handle != handle) link = &(*link)->next;
  return link;
}

static struct program *program_of(void *handle) {
  lock();
  struct program *p = *link_to(handle);
  unlock();
  return p;
}

/* A process may hold several releases, so each that dlsym is asked about has its own nvrtcCreateProgram. */
enum { SLOTS = 6 };
static void *slots[SLOTS];

static void *nvrtc_for(struct program *p, void *caller) {
  void *nvrtc = p ? p->nvrtc : nvrtc_of(caller);
  return nvrtc ? nvrtc : __atomic_load_n(&slots[0], __ATOMIC_ACQUIRE);
}
#define REAL(p, ...) PASS(real(nvrtc_for(p, CALLER), __func__), __VA_ARGS__)
#define ANSWERED(p, key, field) ((p) && find(&(p)->reply, "", key, field))

#define CREATE_PARAMETERS void **handle, const char *source, const char *name, int count, const char **texts, const char **names
#define CREATE_ARGUMENTS handle, source, name, count, texts, names

static int create(void *nvrtc, CREATE_PARAMETERS) {
  nvrtc_function *function = real(nvrtc, "nvrtcCreateProgram");
  Dl_info info;
  struct program *p = dladdr((void *)function, &info) ? calloc(1, sizeof *p) : NULL;
  lock();
  int status = PASS(function, CREATE_ARGUMENTS);
  if (status == SUCCESS && p) *p = (struct program){.next = *BUCKET(*handle), .handle = *handle, .nvrtc = nvrtc}, *BUCKET(*handle) = p;
  unlock();
  if (status != SUCCESS || !p) return free(p), status;
  add_text(&p->request, "library", info.dli_fname);
  add_text(&p->request, "source", source);
  if (name) add_text(&p->request, "name", name);
  for (int i = 0; i < count; i++) add_text(&p->request, "header-name", names[i]), add_text(&p->request, "header-text", texts[i]);
  return status;
}

int nvrtcCreateProgram(CREATE_PARAMETERS) { return create(nvrtc_of(CALLER), CREATE_ARGUMENTS); }
#define CREATE_IN(slot) static int create##slot(CREATE_PARAMETERS) { return create(slots[slot], CREATE_ARGUMENTS); }
CREATE_IN(0) CREATE_IN(1) CREATE_IN(2) CREATE_IN(3) CREATE_IN(4) CREATE_IN(5)
static void *const creators[SLOTS] = {create0, create1, create2, create3, create4, create5};

int nvrtcDestroyProgram(void **handle) {
  struct program *p = handle ? program_of(*handle) : NULL;
  nvrtc_function *function = real(nvrtc_for(p, CALLER), __func__);
  lock();
  if (p) *link_to(p->handle) = p->next;
  int status = PASS(function, handle);
  unlock();
  if (p) clear(&p->request), clear(&p->reply), free(p);
  return status;
}

int nvrtcAddNameExpression(void *handle, const char *expression) {
  struct program *p = program_of(handle);
  struct field late;
  if (expression && ANSWERED(p, "AddNameExpression", &late) && late.status != SUCCESS) return late.status;
  int status = REAL(p, handle, expression);
  if (p && status == SUCCESS) add_text(&p->request, "expression", expression);
  return status;
}

int nvrtcSetFlowCallback(void *handle, int (*callback)(void *, void *), void *payload) {
  struct program *p = program_of(handle);
  int status = REAL(p, handle, callback, payload);
  if (p && status == SUCCESS) p->callback = callback, p->payload = payload;
  return status;
}

/* Asking kernkiln: one connection for each compile, so threads and forks share nothing. */

static int connect_to_kernkiln(void) {
  const char *path = getenv("KERNKILN_RTC_SERVER");
  int directory = path ? open(path, O_PATH | O_CLOEXEC) : -1;
  if (directory < 0) return -1;
  struct sockaddr_un address = {.sun_family = AF_UNIX}; /* too small for the directory's own path */
  snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", directory);
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd >= 0 && TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address))) close(fd), fd = -1;
  close(directory);
  return fd;
}

static int transfer(int fd, void *data, uint64_t size, int sending) {
  for (char *at = data, *end = at + size; at < end;) {
    ssize_t moved = TEMP_FAILURE_RETRY(sending ? send(fd, at, end - at, MSG_NOSIGNAL) : recv(fd, at, end - at, 0));
    if (moved <= 0) return 0;
    at += moved;
  }
  return 1;
}

/* A callback that cancels must go on cancelling, so the real library then gives the answer. */
static int await(struct program *p, int fd) {
  struct pollfd reply = {.fd = fd, .events = POLLIN};
  for (int ready = 0; p->callback; ready = poll(&reply, 1, 5)) {
    if (p->callback(p->payload, NULL) == 1) return 0;
    if (ready > 0) break;
  }
  return 1;
}

static void ask(struct program *p, struct message *call) {
  int fd = connect_to_kernkiln();
  if (fd < 0) return;
  uint64_t size = p->request.size + call->size;
  if (transfer(fd, &size, 8, 1) && transfer(fd, p->request.data, p->request.size, 1) && transfer(fd, call->data, call->size, 1) &&
      await(p, fd) && transfer(fd, &size, 8, 0) && (p->reply.data = malloc(size)) && transfer(fd, p->reply.data, size, 0))
    p->reply.size = size;
  shutdown(fd, SHUT_RDWR), close(fd);
}

int nvrtcCompileProgram(void *handle, int count, const char **options) {
  struct program *p = program_of(handle);
  if (!p || count < 0 || (count && !options)) return REAL(p, handle, count, options);
  struct message call = {0};
  struct field compile;
  uint64_t heap;
  char *dir = getcwd(NULL, 0);
  add_text(&call, "dir", dir);
  for (int i = 0; i < count; i++) add_text(&call, "option", options[i]);
  for (char **variable = environ; variable && *variable; variable++) add_text(&call, "variable", *variable);
  if (PASS(real(p->nvrtc, "nvrtcGetPCHHeapSize"), &heap) == SUCCESS) add(&call, "pch-heap-size", &heap, 8);
  clear(&p->reply);
  if (!call.incomplete && !p->request.incomplete) ask(p, &call);
  clear(&call), free(dir);
  return ANSWERED(p, "Compile", &compile) ? compile.status : REAL(p, handle, count, options);
}

/* Answers from the reply. */

#define COPY(function, key, from, bytes)                            \
  int function(void *handle, void *out) {                           \
    struct program *p = program_of(handle);                         \
    struct field f;                                                 \
    if (!out || !ANSWERED(p, key, &f)) return REAL(p, handle, out); \
    if (f.status == SUCCESS) memcpy(out, from, bytes);              \
    return f.status;                                                \
  }
#define OUTPUT(kind) COPY(nvrtcGet##kind##Size, #kind, &f.size, 8) COPY(nvrtcGet##kind, #kind, f.data, f.size)
#define EACH_OUTPUT(X) X(ProgramLog) X(PTX) X(CUBIN) X(LTOIR) X(NVVM) X(OptiXIR) X(TileIR)
EACH_OUTPUT(OUTPUT)
COPY(nvrtcGetPCHHeapSizeRequired, "PCHHeapSizeRequired", f.data, f.size)

int nvrtcGetPCHCreateStatus(void *handle) {
  struct program *p = program_of(handle);
  struct field f;
  return ANSWERED(p, "PCHCreateStatus", &f) ? f.status : REAL(p, handle);
}

int nvrtcGetLoweredName(void *handle, const char *expression, const char **name) {
  struct program *p = program_of(handle);
  struct field f;
  if (!p || !expression || !name || !(find(&p->reply, "=", expression, &f) || ANSWERED(p, "LoweredName", &f)))
    return REAL(p, handle, expression, name);
  *name = f.status == SUCCESS ? f.data : NULL;
  return f.status;
}

/* Questions about the library itself, which are here only to reach the one that the user chose. */

int nvrtcVersion(int *major, int *minor) { return REAL(NULL, major, minor); }
int nvrtcGetNumSupportedArchs(int *count) { return REAL(NULL, count); }
int nvrtcGetSupportedArchs(int *archs) { return REAL(NULL, archs); }
int nvrtcGetPCHHeapSize(size_t *size) { return REAL(NULL, size); }
int nvrtcSetPCHHeapSize(size_t size) { return REAL(NULL, size); }

/* dlsym. */

#define ENTRY(function) {#function, (void *)function},
#define OUTPUT_ENTRIES(kind) ENTRY(nvrtcGet##kind##Size) ENTRY(nvrtcGet##kind)
static const struct { const char *name; void *function; } forwarded[] = {
    EACH_OUTPUT(OUTPUT_ENTRIES) ENTRY(nvrtcDestroyProgram) ENTRY(nvrtcAddNameExpression) ENTRY(nvrtcSetFlowCallback)
    ENTRY(nvrtcCompileProgram) ENTRY(nvrtcGetPCHHeapSizeRequired) ENTRY(nvrtcGetPCHCreateStatus) ENTRY(nvrtcGetLoweredName)};

static void *nvrtc_symbol(void *scope, const char *name, void *caller) {
  int global = scope == RTLD_DEFAULT || scope == RTLD_NEXT || scope == dlopen(NULL, RTLD_LAZY);
  void *nvrtc = global ? nvrtc_of(caller) : chosen(nvrtc_under(scope));
  dlerror();
  /* With no NVRTC loaded this fails, as programs that then go and open one expect. */
  void *found = real_dlsym()(nvrtc ? nvrtc : global ? RTLD_NEXT : scope, name);
  if (!found || !nvrtc) return found;
  for (int slot = 0; slot < SLOTS; slot++) {
    void *held = NULL;
    if (!__atomic_compare_exchange_n(&slots[slot], &held, nvrtc, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) && held != nvrtc) continue;
    for (size_t i = 0; i < sizeof forwarded / sizeof *forwarded; i++)
      if (!strcmp(name, forwarded[i].name)) return forwarded[i].function;
    return strcmp(name, "nvrtcCreateProgram") ? found : creators[slot];
  }
  return found;
}

/* The last call must be a jump: the real dlsym reads its caller's address to resolve RTLD_NEXT. */
void *dlsym(void *scope, const char *name) {
  if (!strncmp(name, "nvrtc", 5)) return nvrtc_symbol(scope, name, CALLER);
  return real_dlsym()(scope, name);
}
