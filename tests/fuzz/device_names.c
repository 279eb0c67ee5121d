/* Fuzzes device names against a regular expression of the rule. A name that is accepted has one spelling. */
#include <graphtree/graphtree.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool follows_the_rule(const char *name) {
    static regex_t rule;
    static bool is_compiled;
    if (!is_compiled && regcomp(&rule, "^[a-z0-9_]{1,31}(:[0-9]{1,6})?$", REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    is_compiled = true;
    return regexec(&rule, name, 0, NULL, 0) == 0;
}

/* Only the built-in backends are opened, so that no driver is started. */
static void check_accepted(gtree_runtime *runtime, gtree_device *device) {
    const char *name = gtree_device_name(device);
    gtree_device *again;
    if (!follows_the_rule(name) || gtree_device_get(runtime, name, &again) != GTREE_OK || again != device)
        abort();
    if (strncmp(name, "cpu:", 4) != 0 && strncmp(name, "meta:", 5) != 0) return;
    const bool exists = strcmp(strchr(name, ':'), ":0") == 0;
    if (gtree_device_open(device) != (exists ? GTREE_OK : GTREE_NOT_FOUND)) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *name = strndup((const char *)bytes, size);
    gtree_runtime *runtime;
    gtree_device *device;
    if (!name || gtree_runtime_create(NULL, &runtime) != GTREE_OK) abort();
    const gtree_status status = gtree_device_get(runtime, name, &device);
    if (status != (follows_the_rule(name) ? GTREE_OK : GTREE_INVALID_ARGUMENT)) abort();
    if (status == GTREE_OK)
        check_accepted(runtime, device);
    else if (!strstr(gtree_error_message(), "is not a device name"))
        abort();
    gtree_runtime_release(runtime);
    free(name);
    return 0;
}
