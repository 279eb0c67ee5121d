#include "device/runtime.h"

#include "base/timeline.h"
#include "device/device.h"
#include "device/loader.h"
#include "device/registry.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT(token) #token
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *gtree_version(void) {
    return VERSION_TEXT(GTREE_VERSION_MAJOR, GTREE_VERSION_MINOR, GTREE_VERSION_PATCH);
}

/* Reads a one-digit setting. Unset or empty leaves `*value` alone. */
static gtree_status read_setting(const char *name, int highest, int *value) {
    const char *text = secure_getenv(name);
    if (!text || !*text) return GTREE_OK;
    if (text[0] < '0' || text[0] > '0' + highest || text[1])
        return FAIL(GTREE_INVALID_ARGUMENT, "%s is \"%.40s\"; set it to a number from 0 to %d", name, text,
                    highest);
    *value = text[0] - '0';
    return GTREE_OK;
}

static gtree_status configure(gtree_runtime *runtime) {
    int replay = 1, verify = 0, log = 0;
    GTREE_TRY(read_setting("GRAPHTREE_REPLAY", 1, &replay));
    GTREE_TRY(read_setting("GRAPHTREE_VERIFY", 1, &verify));
    GTREE_TRY(read_setting("GRAPHTREE_LOG", 2, &log));
    runtime->replay = replay && !(runtime->hooks.flags & GTREE_RUNTIME_NO_REPLAY);
    runtime->verify = verify || (runtime->hooks.flags & GTREE_RUNTIME_VERIFY);
    runtime->print_level = log ? GTREE_LOG_WARNING + log : 0;
    GTREE_TRY(timeline_open(secure_getenv("GRAPHTREE_TRACE")));
    return loader_set_folders(runtime, runtime->hooks.plugin_path);
}

gtree_status runtime_create(const gtree_runtime_desc *desc, const gtree_host *services,
                            gtree_runtime **runtime) {
    gtree_runtime_desc given;
    GTREE_TRY(SIZED_READ(gtree_runtime_desc, given, desc));
    if (given.flags & ~(uint32_t)(GTREE_RUNTIME_NO_REPLAY | GTREE_RUNTIME_VERIFY))
        return FAIL(GTREE_INVALID_ARGUMENT, "gtree_runtime_create: desc.flags has unknown bits: %#x",
                    given.flags);
    process_watch_forks();
    gtree_runtime *made;
    TRY_ALLOCATE(made, 1);
    made->references = 1;
    made->hooks = given;
    made->services = services;
    const gtree_status status = configure(made);
    if (status == GTREE_OK)
        *runtime = made;
    else
        gtree_runtime_release(made);
    return status;
}

void runtime_retain(gtree_runtime *runtime) {
    atomic_fetch_add_explicit(&runtime->references, 1, memory_order_relaxed);
}

void gtree_runtime_release(gtree_runtime *runtime) {
    if (!runtime || atomic_fetch_sub_explicit(&runtime->references, 1, memory_order_acq_rel) != 1) return;
    for (size_t i = 0; i < runtime->devices.count; i++) device_destroy(runtime->devices.items[i]);
    ARRAY_FREE(runtime->devices);
    registry_free(runtime);
    loader_free(runtime);
    host_free(runtime);
}

void runtime_log(const gtree_runtime *runtime, gtree_log_level level, const char *format, ...) {
    const bool print = (int)level <= runtime->print_level;
    if (!print && !runtime->hooks.log) return;
    char text[2 * MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (runtime->hooks.log) runtime->hooks.log(runtime->hooks.user, level, text);
    if (print) fprintf(stderr, "graphtree: %s%s\n", level == GTREE_LOG_WARNING ? "warning: " : "", text);
}

void runtime_describe_caller(const gtree_runtime *runtime, char text[CALLER_SIZE]) {
    char place[CALLER_SIZE - sizeof " (at )"] = "";
    if (runtime->hooks.describe_caller)
        runtime->hooks.describe_caller(runtime->hooks.user, place, sizeof place);
    place[sizeof place - 1] = '\0';
    text[0] = '\0';
    if (place[0]) snprintf(text, CALLER_SIZE, " (at %s)", place);
}
