/* Finding entry points, devices and contexts. */
#include "rules.h"

#include <cudaTypedefs.h>

void *entry_point(const char *name, int version) {
    void *function = &function;
    OK(cuGetProcAddress(name, &function, version, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    return function;
}

TEST(a_missing_symbol_is_success_with_null) {
    void *function = &function;
    CUdriverProcAddressQueryResult status;
    OK(cuGetProcAddress("cuNoSuchCall", &function, 12000, 0, &status));
    assert_null(function);
    assert_int_equal(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    OK(cuGetProcAddress("cuFuncLoad", &function, 12000, 0, &status));
    assert_null(function);
    assert_int_equal(status, device.version >= 12040 ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                                     : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

TEST(a_version_newer_than_the_driver_is_refused) {
    void *function;
    REFUSED(cuGetProcAddress("cuInit", &function, device.version + 1000, 0, NULL), INVALID_VALUE);
}

TEST(signatures_follow_the_version_asked_for) {
    CUdevice ordinal = -1;
    OK(((PFN_cuCtxGetDevice_v2000)entry_point("cuCtxGetDevice", 12000))(&ordinal));
    assert_int_equal(ordinal, 0);
    void *capture_info = entry_point("cuStreamGetCaptureInfo", 12000);
    CUstreamCaptureStatus status;
    size_t count = 9;
    begin_capture();
    OK(step(1, device.stream));
    OK(((PFN_cuStreamGetCaptureInfo_v11030)capture_info)(device.stream, &status, NULL, NULL, NULL, &count));
    assert_int_equal(count, 1);
    if (device.version < 13000) return;
    assert_ptr_not_equal(entry_point("cuStreamGetCaptureInfo", 12030), capture_info);
    OK(cuGraphDestroy(end_capture()));
    OK(cuCtxSetCurrent(NULL));
    OK(((PFN_cuCtxGetDevice_v13000)entry_point("cuCtxGetDevice", 13000))(&ordinal, device.context));
    OK(((PFN_cuCtxSynchronize_v13000)entry_point("cuCtxSynchronize", 13000))(device.context));
}

TEST(errors_have_names) {
    const char *text;
    OK(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &text));
    assert_string_equal(text, "CUDA_ERROR_OUT_OF_MEMORY");
    OK(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
    assert_string_equal(text, "out of memory");
    REFUSED(cuGetErrorName((CUresult)998, &text), INVALID_VALUE);
    assert_null(text);
}

TEST(a_device_past_the_last_is_refused) {
    int count;
    CUdevice found;
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceGet(&found, count - 1));
    REFUSED(cuDeviceGet(&found, count), INVALID_DEVICE);
}

TEST(retaining_does_not_make_current) {
    CUcontext context, current;
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    assert_false(active);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    assert_true(active);
    OK(cuCtxGetCurrent(&current));
    assert_null(current);
    REFUSED(cuMemAlloc(&(CUdeviceptr){0}, 4), INVALID_CONTEXT);
    OK(cuDevicePrimaryCtxRelease(0));
}

TEST(each_thread_has_a_stack_of_contexts) {
    CUcontext popped;
    REFUSED(on_another_thread(cuCtxSynchronize), INVALID_CONTEXT);
    OK(cuCtxPushCurrent(device.context));
    OK(cuCtxPopCurrent(&popped));
    assert_ptr_equal(popped, device.context);
    OK(cuCtxSynchronize());
    OK(cuCtxPopCurrent(&popped));
    REFUSED(cuCtxSynchronize(), INVALID_CONTEXT);
    REFUSED(cuCtxPopCurrent(&popped), INVALID_CONTEXT);
}

int check_loading(void) {
    const struct CMUnitTest loading[] = {
        ON_DEVICE(a_missing_symbol_is_success_with_null),
        ON_DEVICE(a_version_newer_than_the_driver_is_refused),
        ON_DEVICE(signatures_follow_the_version_asked_for),
        cmocka_unit_test(errors_have_names),
        cmocka_unit_test(a_device_past_the_last_is_refused),
        cmocka_unit_test(retaining_does_not_make_current),
        ON_DEVICE(each_thread_has_a_stack_of_contexts),
    };
    return cmocka_run_group_tests(loading, NULL, NULL);
}
