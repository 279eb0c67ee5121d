/* The lock, the report of a broken rule, and the lifetime of handles. */
#include "driver.h"

#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ended = PTHREAD_COND_INITIALIZER;
static bool is_lost;
static void *live_objects;

static const char *const kind_names[] = {"context", "command queue", "command list", "fence", "event pool",
                                         "event",   "module",        "build log",    "kernel"};

bool call_enter(void) {
    pthread_mutex_lock(&lock);
    return !is_lost;
}

void call_leave(const bool *entered) {
    (void)entered;
    pthread_cond_broadcast(&call_ended);
    pthread_mutex_unlock(&lock);
}

ze_result_t violation(ze_result_t code, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!is_lost) fprintf(stderr, "level zero test driver: %s\n", text);
    is_lost = true;
    return code;
}

bool await_other_threads(void) {
    struct stat threads; /* The folder has two links, and one for each thread. */
    if (stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3) return false;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 10;
    return pthread_cond_timedwait(&call_ended, &lock, &deadline) == 0 && !is_lost;
}

void *new_memory(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

static int compare_pointers(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *object_create(object_kind kind, size_t size, void *parent) {
    object *self = new_memory(size);
    *self = (object){.kind = kind, .parent = parent, .references = 1};
    if (parent) self->parent->children++;
    if (!tsearch(self, &live_objects, compare_pointers)) abort();
    return self;
}

const char *object_name(const object *self) {
    return kind_names[self->kind];
}

ze_result_t object_check(const void *handle, object_kind kind) {
    if (tfind(handle, &live_objects, compare_pointers) && ((const object *)handle)->kind == kind)
        return ZE_RESULT_SUCCESS;
    return violation(ZE_RESULT_ERROR_INVALID_ARGUMENT, "%p is not a live %s", handle, kind_names[kind]);
}

ze_result_t object_check_idle(const void *handle, object_kind kind) {
    TRY(object_check(handle, kind));
    if (!((const object *)handle)->pending) return ZE_RESULT_SUCCESS;
    return violation(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "a pending %s was reused, reset or destroyed",
                     kind_names[kind]);
}

ze_result_t object_destroy(void *handle, object_kind kind, void (*clear)(void *self)) {
    TRY(object_check_idle(handle, kind));
    object *self = handle;
    if (self->children)
        return violation(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "a %s was destroyed before %zu of its objects",
                         kind_names[kind], self->children);
    if (clear) clear(self);
    if (self->parent) self->parent->children--;
    tdelete(self, &live_objects, compare_pointers);
    self->destroyed = true;
    object_release(self);
    return ZE_RESULT_SUCCESS;
}

void object_release(object *self) {
    if (--self->references == 0) free(self);
}
