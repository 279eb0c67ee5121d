/* `graphtree devices`: lists backends and devices, and says why any is unavailable. */
#include "commands.h"

#include <graphtree/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: graphtree devices [--verbose]\n\n"
    "Lists each device, and says why a backend or plugin is unavailable. Opens no device.\n\n"
    "  --verbose  also says, on standard error, where plugins were looked for\n";

static void print_device(void *user, const gtree_device_info *info) {
    (void)user;
    if (*info->problem)
        printf("%-14s unavailable: %s\n", info->name, info->problem);
    else if (info->memory_bytes)
        printf("%-14s %s, %.1f GiB\n", info->name, info->description, (double)info->memory_bytes / (1 << 30));
    else
        printf("%-14s %s\n", info->name, info->description);
}

static void print_log(void *user, gtree_log_level level, const char *text) {
    (void)user;
    (void)level;
    fprintf(stderr, "%s\n", text);
}

int command_devices(int argc, char **argv) {
    gtree_runtime_desc desc = {GTREE_SIZED(gtree_runtime_desc)};
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) return fputs(usage, stdout) < 0;
        if (strcmp(argv[i], "--verbose") != 0) {
            fprintf(stderr, "graphtree devices: '%s' is not an option; see --help\n", argv[i]);
            return EXIT_USAGE;
        }
        desc.log = print_log;
    }
    gtree_runtime *runtime = NULL;
    gtree_status status = gtree_runtime_create(&desc, &runtime);
    if (status == GTREE_OK) status = gtree_runtime_list_devices(runtime, print_device, NULL);
    if (status != GTREE_OK) fprintf(stderr, "graphtree devices: %s\n", gtree_error_message());
    gtree_runtime_release(runtime);
    return status == GTREE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
