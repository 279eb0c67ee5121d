/* Allocations, copies, fills and virtual memory. */
#include "rules.h"

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

TEST(allocations_are_aligned_and_finite) {
    size_t available, total;
    CUdeviceptr address;
    OK(cuMemGetInfo(&available, &total));
    assert_in_range(available, 1, total - 1);
    REFUSED(cuMemAlloc(&address, 2 * total), OUT_OF_MEMORY);
    REFUSED(cuMemAlloc(&address, 0), INVALID_VALUE);
    OK(cuMemAlloc(&address, 1));
    assert_int_equal(address % 256, 0);
    OK(cuMemFree(address));
    REFUSED(cuMemFree(address), INVALID_VALUE);
    REFUSED(cuMemFree(device.words + 4), INVALID_VALUE);
}

TEST(a_transfer_stays_inside_its_allocation) {
    REFUSED(cuMemcpyHtoDAsync(device.words + 4, device.pinned, BYTES, device.stream), INVALID_VALUE);
    REFUSED(cuMemsetD8Async(device.words, 0, BYTES + 1, device.stream), INVALID_VALUE);
    REFUSED(cuMemsetD32Async(device.words + 2, 0, 1, device.stream), INVALID_VALUE);
}

TEST(copies_and_fills_move_the_right_bytes) {
    device.pinned[0] = 77;
    OK(cuMemcpyAsync(device.words, (uintptr_t)device.pinned, 4, device.stream));
    OK(cuMemcpyDtoDAsync(device.words + 4, device.words, 4, device.stream));
    OK(cuMemsetD8Async(device.words + 8, 0xAB, 3, device.stream));
    OK(cuMemsetD16Async(device.words + 12, 0x1234, 3, device.stream));
    OK(cuMemsetD2D32Async(device.words + 20, 12, 5, 2, 2, device.stream));
    OK(cuMemcpyDtoHAsync(device.pinned, device.words, BYTES, device.stream));
    OK(cuStreamSynchronize(device.stream));
    const uint32_t expected[] = {77, 77, 0xABABAB, 0x12341234, 0x1234, 5, 5, 0, 5, 5, 0};
    assert_memory_equal(device.pinned, expected, sizeof expected);
}

TEST(a_pageable_source_is_read_before_the_call_returns) {
    uint32_t word = 5;
    OK(cuMemcpyHtoDAsync(device.words, &word, sizeof word, device.stream));
    *(volatile uint32_t *)&word = 6;
    assert_int_equal(word_at(device.words), 5);
}

TEST(a_kernel_reaches_pinned_memory) {
    device.pinned[0] = 4;
    OK(step_at((uintptr_t)device.pinned, 2, device.stream));
    OK(cuStreamSynchronize(device.stream));
    assert_int_equal(device.pinned[0], 42);
}

static size_t granularity(void) {
    int supported;
    size_t size;
    OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0));
    if (!supported) skip();
    OK(cuMemGetAllocationGranularity(&size, &on_device, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    return size;
}

static void open_range(CUdeviceptr address, size_t size) {
    const CUmemAccessDesc access = {on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(address, size, &access, 1));
}

TEST(mappings_share_memory_and_outlive_their_handle) {
    size_t page = granularity(), reserved = (size_t)256 << 30;
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    OK(cuMemAddressReserve(&base, reserved, 0, 0, 0));
    OK(cuMemCreate(&handle, page, &on_device, 0));
    OK(cuMemMap(base, page, 0, handle, 0));
    OK(cuMemMap(base + page, page, 0, handle, 0));
    OK(cuMemRelease(handle));
    open_range(base, 2 * page);
    OK(cuMemsetD32Async(base + page - 4, 3, 2, device.stream));
    OK(step_at(base, 4, device.stream));
    assert_int_equal(word_at(base + page), 34);
    OK(cuMemUnmap(base, 2 * page));
    OK(cuMemAddressFree(base, reserved));
}

TEST(virtual_memory_comes_in_whole_units) {
    size_t page = granularity();
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    REFUSED(cuMemCreate(&handle, page / 2, &on_device, 0), INVALID_VALUE);
    OK(cuMemCreate(&handle, 2 * page, &on_device, 0));
    OK(cuMemAddressReserve(&base, 2 * page, 0, 0, 0));
    OK(cuMemMap(base, 2 * page, 0, handle, 0));
    REFUSED(cuMemMap(base, 2 * page, 0, handle, 0), INVALID_VALUE);
    REFUSED(cuMemcpyHtoD(base, device.pinned, 4), INVALID_VALUE);
    REFUSED(cuMemUnmap(base, page), INVALID_VALUE);
    REFUSED(cuMemAddressFree(base, 2 * page), INVALID_VALUE);
    OK(cuMemUnmap(base, 2 * page));
    OK(cuMemRelease(handle));
    OK(cuMemAddressFree(base, 2 * page));
}

TEST(a_handle_holds_its_memory_until_it_is_released_and_unmapped) {
    size_t size = 10 * granularity(), before, held, after, total;
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp shareable = on_device;
    shareable.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    OK(cuMemAddressReserve(&base, size, 0, 0, 0));
    OK(cuMemGetInfo(&before, &total));
    OK(cuMemCreate(&handle, size, &shareable, 0));
    OK(cuMemMap(base, size, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemGetInfo(&held, &total));
    OK(cuMemUnmap(base, size));
    OK(cuMemGetInfo(&after, &total));
    assert_true(held + size <= before && held + size <= after);
    OK(cuMemAddressFree(base, size));
}

TEST(the_calls_that_share_virtual_memory_can_be_found) {
    assert_non_null(entry_point("cuMemExportToShareableHandle", 12000));
    assert_non_null(entry_point("cuMemImportFromShareableHandle", 12000));
    assert_non_null(entry_point("cuMemRetainAllocationHandle", 12000));
    assert_non_null(entry_point("cuMemGetAllocationPropertiesFromHandle", 12000));
    assert_non_null(entry_point("cuStreamWriteValue32", 12000));
}

int check_memory(void) {
    const struct CMUnitTest memory[] = {
        ON_DEVICE(allocations_are_aligned_and_finite),
        ON_DEVICE(a_transfer_stays_inside_its_allocation),
        ON_DEVICE(copies_and_fills_move_the_right_bytes),
        ON_DEVICE(a_pageable_source_is_read_before_the_call_returns),
        ON_DEVICE(a_kernel_reaches_pinned_memory),
        ON_DEVICE(mappings_share_memory_and_outlive_their_handle),
        ON_DEVICE(virtual_memory_comes_in_whole_units),
        ON_DEVICE(a_handle_holds_its_memory_until_it_is_released_and_unmapped),
        ON_DEVICE(the_calls_that_share_virtual_memory_can_be_found),
    };
    return cmocka_run_group_tests(memory, NULL, NULL);
}
