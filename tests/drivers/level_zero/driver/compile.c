/* SPIR-V to a host library, through a cache on disk that processes share. */
#include "driver.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* FNV-1a. */
static uint64_t hash_bytes(const uint8_t *bytes, size_t size) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++) hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* Leaves the start of what the script prints in `log`. */
static void run_script(char *stem, char *log, size_t log_size) {
    FILE *output = tmpfile();
    if (!output) return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDERR_FILENO);
    /* The tools must not inherit the test's preloaded libraries. */
    char *arguments[] = {"sh", SIMZE_FOLDER "/compile.sh", stem, NULL},
         *environment[] = {"PATH=/usr/bin:/bin", NULL};
    pid_t child;
    if (posix_spawn(&child, "/bin/sh", &actions, NULL, arguments, environment) == 0) waitpid(child, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
    rewind(output);
    log[fread(log, 1, log_size - 1, output)] = '\0';
    fclose(output);
}

/* The lock on the source makes one process compile while the others wait for its result. */
static void build(char *stem, const char *library, const uint8_t *code, size_t size, char *log,
                  size_t log_size) {
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s.spv", stem);
    mkdir(SIMZE_FOLDER "/cache", 0777);
    const int source = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (source < 0) return;
    if (flock(source, LOCK_EX) == 0 && access(library, F_OK) != 0 &&
        write(source, code, size) == (ssize_t)size)
        run_script(stem, log, log_size);
    close(source);
}

void *compile_module(const uint8_t *code, size_t size, char *log, size_t log_size) {
    static const uint8_t magic[] = {0x03, 0x02, 0x23, 0x07};
    if (size < 20 || size % 4 || memcmp(code, magic, sizeof magic) != 0) {
        snprintf(log, log_size, "the module is not SPIR-V");
        return NULL;
    }
    char stem[PATH_MAX], path[PATH_MAX + 8];
    snprintf(stem, sizeof stem, "%s/cache/%016" PRIx64 "-%zu", SIMZE_FOLDER, hash_bytes(code, size), size);
    snprintf(path, sizeof path, "%s.so", stem);
    if (access(path, F_OK) != 0) build(stem, path, code, size, log, log_size);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library && !*log) snprintf(log, log_size, "%s", dlerror());
    return library;
}
