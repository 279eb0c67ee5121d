/* Loading modules, and the limits on launches. */
#include "rules.h"

#include <cudaTypedefs.h>

#define ENTRY(parameters, body) ".visible .entry kernel(" parameters ") {" body " ret; }\n"

static CUresult load(const char *text) {
    CUmodule module;
    return cuModuleLoadData(&module, text);
}

static CUresult launch_shaped(CUlaunchConfig shape) {
    return cuLaunchKernelEx(&shape, device.step, (void *[]){&device.words, &(uint32_t){0}}, NULL);
}

TEST(ptx_newer_than_the_driver_is_refused) {
    REFUSED(load(".version 9.9\n.target sm_75\n.address_size 64\n" ENTRY("", "")), UNSUPPORTED_PTX_VERSION);
    assert_int_equal(load(".version 9.0\n.target sm_75\n.address_size 64\n" ENTRY("", "")),
                     device.version >= 13000 ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

TEST(bad_ptx_is_named_in_the_log) {
    char log[1024] = "";
    CUmodule module;
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    REFUSED(cuModuleLoadDataEx(&module, PTX_HEADER ENTRY("", "frobnicate;"), 2, options, values),
            INVALID_PTX);
    assert_non_null(strstr(log, "frobnicate"));
}

TEST(a_missing_kernel_is_not_found) {
    CUfunction function;
    REFUSED(cuModuleGetFunction(&function, device.module, "absent"), NOT_FOUND);
}

TEST(parameters_and_static_shared_memory_are_limited) {
    OK(load(PTX_HEADER ENTRY(".param .align 4 .b8 block[4096]", "")));
    REFUSED(load(PTX_HEADER ENTRY(".param .align 4 .b8 block[8192]", "")), INVALID_PTX);
    REFUSED(load(PTX_HEADER ENTRY("", ".shared .align 4 .b8 tile[49156]; st.volatile.shared.u32 [tile], 1;")),
            INVALID_PTX);
}

TEST(grids_and_blocks_are_limited) {
    const CUlaunchConfig shapes[] = {
        {0, 1, 1, 1, 1, 1}, {1U << 31, 1, 1, 1, 1, 1}, {1, 65536, 1, 1, 1, 1}, {1, 1, 65536, 1, 1, 1},
        {1, 1, 1, 0, 1, 1}, {1, 1, 1, 1025, 1, 1},     {1, 1, 1, 1, 1, 65},    {1, 1, 1, 33, 32, 1}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        REFUSED(launch_shaped(shapes[i]), INVALID_VALUE);
    OK(launch_shaped((CUlaunchConfig){1, 65535, 1, 1, 1, 1}));
    OK(launch_shaped((CUlaunchConfig){1, 1, 1, 32, 32, 1}));
    OK(cuCtxSynchronize());
}

TEST(large_dynamic_shared_memory_needs_asking_for) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int most;
    OK(cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
    OK(launch_shaped((CUlaunchConfig){1, 1, 1, 1, 1, 1, 48 << 10}));
    REFUSED(launch_shaped((CUlaunchConfig){1, 1, 1, 1, 1, 1, most}), INVALID_VALUE);
    REFUSED(cuFuncSetAttribute(device.step, limit, most + 1), INVALID_VALUE);
    int allowed;
    OK(cuFuncGetAttribute(&allowed, limit, device.step));
    assert_int_equal(allowed, 48 << 10);
    OK(cuFuncSetAttribute(device.step, limit, most));
    OK(cuFuncGetAttribute(&allowed, limit, device.step));
    assert_int_equal(allowed, most);
    OK(launch_shaped((CUlaunchConfig){1, 1, 1, 1, 1, 1, most}));
    OK(cuCtxSynchronize());
}

TEST(arguments_come_packed_or_listed_but_not_both) {
    struct {
        CUdeviceptr words;
        uint32_t digit;
    } packed = {device.words, 7};
    size_t size = 12;
    void *listed[] = {&packed.words, &packed.digit};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    REFUSED(cuLaunchKernel(device.step, 1, 1, 1, 1, 1, 1, 0, device.stream, listed, extra), INVALID_VALUE);
    REFUSED(cuLaunchKernel(device.step, 1, 1, 1, 1, 1, 1, 0, device.stream, NULL, NULL), INVALID_VALUE);
    OK(cuLaunchKernel(device.step, 1, 1, 1, 1, 1, 1, 0, device.stream, NULL, extra));
    packed.digit = 8;
    assert_int_equal(word_at(device.words), 7);
    /* The struct's trailing padding is not part of the arguments. */
    size = sizeof packed;
    REFUSED(cuLaunchKernel(device.step, 1, 1, 1, 1, 1, 1, 0, device.stream, NULL, extra),
            LAUNCH_OUT_OF_RESOURCES);
}

TEST(parameters_can_be_asked_about_from_12_4) {
    PFN_cuFuncGetParamInfo_v12040 describe = entry_point("cuFuncGetParamInfo", device.version);
    assert_int_equal(describe != NULL, device.version >= 12040);
    if (!describe) return;
    size_t offset, size;
    OK(((PFN_cuFuncLoad_v12040)entry_point("cuFuncLoad", 12040))(device.step));
    OK(describe(device.step, 1, &offset, &size));
    assert_int_equal(offset, 8);
    assert_int_equal(size, 4);
    REFUSED(describe(device.step, 2, &offset, &size), INVALID_VALUE);
}

int check_kernels(void) {
    const struct CMUnitTest kernels[] = {
        ON_DEVICE(ptx_newer_than_the_driver_is_refused),
        ON_DEVICE(bad_ptx_is_named_in_the_log),
        ON_DEVICE(a_missing_kernel_is_not_found),
        ON_DEVICE(parameters_and_static_shared_memory_are_limited),
        ON_DEVICE(grids_and_blocks_are_limited),
        ON_DEVICE(large_dynamic_shared_memory_needs_asking_for),
        ON_DEVICE(arguments_come_packed_or_listed_but_not_both),
        ON_DEVICE(parameters_can_be_asked_about_from_12_4),
    };
    return cmocka_run_group_tests(kernels, NULL, NULL);
}
