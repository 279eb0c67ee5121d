/* Rules that need a process of their own: those before cuInit, after fork, and after a sticky error. */
#include "rules.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_success(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(little_works_before_initialisation) {
    int number;
    OK(cuDriverGetVersion(&number));
    assert_non_null(entry_point("cuInit", 12000));
    REFUSED(cuDeviceGetCount(&number), NOT_INITIALIZED);
    REFUSED(cuInit(1), INVALID_VALUE);
}

TEST(a_forked_child_cannot_use_the_driver) {
    open_device(NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(cuInit(0) != CUDA_ERROR_NOT_INITIALIZED ||
              cuMemAlloc(&(CUdeviceptr){0}, 4) != CUDA_ERROR_NOT_INITIALIZED);
    expect_success(child);
    OK(cuCtxSynchronize());
}

static void expect_sticky(CUdeviceptr address, CUresult fault) {
    OK(step_at(address, 1, device.stream));
    assert_int_equal(cuStreamSynchronize(device.stream), fault);
    assert_int_equal(cuCtxSynchronize(), fault);
    assert_int_equal(step(1, device.other), fault);
    assert_int_equal(cuMemAlloc(&(CUdeviceptr){0}, 4), fault);
}

TEST(an_illegal_address_is_sticky) {
    open_device(NULL);
    expect_sticky(0, CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST(a_misaligned_address_is_sticky) {
    open_device(NULL);
    expect_sticky(device.words + 2, CUDA_ERROR_MISALIGNED_ADDRESS);
}

static const struct CMUnitTest cases[] = {
    cmocka_unit_test(little_works_before_initialisation),
    cmocka_unit_test(a_forked_child_cannot_use_the_driver),
    cmocka_unit_test(an_illegal_address_is_sticky),
    cmocka_unit_test(a_misaligned_address_is_sticky),
};
enum { CASE_COUNT = sizeof cases / sizeof *cases };

int run_alone(const char *name) {
    for (size_t i = 0; i < CASE_COUNT; i++) {
        const struct CMUnitTest alone[] = {cases[i]};
        if (strcmp(name, cases[i].name) == 0) return cmocka_run_group_tests(alone, NULL, NULL);
    }
    fprintf(stderr, "cuda_driver_rules: '%s' is not a case; run it without arguments\n", name);
    return 2;
}

static void spawn(void **name) {
    pid_t child;
    char *arguments[] = {"cuda_driver_rules", *name, NULL};
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
    expect_success(child);
}

int check_processes(void) {
    struct CMUnitTest processes[CASE_COUNT];
    for (size_t i = 0; i < CASE_COUNT; i++)
        processes[i] = (struct CMUnitTest){cases[i].name, spawn, .initial_state = (void *)cases[i].name};
    return cmocka_run_group_tests(processes, NULL, NULL);
}
