/* Makes and destroys the bench, and appends the commands that the tests share. */
#include "bench.h"

#include <string.h>

extern const unsigned char rule_kernels[];
extern const size_t rule_kernels_size;

bench the;

ze_result_t load_module(const unsigned char *code, size_t size, ze_module_handle_t *module,
                        ze_module_build_log_handle_t *log) {
    const ze_module_desc_t desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, ZE_MODULE_FORMAT_IL_SPIRV, size,
                                   code};
    return zeModuleCreate(the.context, the.device, &desc, module, log);
}

static ze_kernel_handle_t load_kernel(const char *name) {
    ze_kernel_handle_t kernel;
    OK(zeKernelCreate(the.module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name},
                      &kernel));
    OK(zeKernelSetGroupSize(kernel, 1, 1, 1));
    return kernel;
}

static void make_queues(void) {
    const ze_command_queue_desc_t queue = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = 1};
    const ze_command_list_desc_t list = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .commandQueueGroupOrdinal = 1};
    const ze_event_pool_desc_t pool = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL,
                                       ZE_EVENT_POOL_FLAG_HOST_VISIBLE, EVENTS};
    OK(zeCommandQueueCreate(the.context, the.device, &queue, &the.queue));
    OK(zeFenceCreate(the.queue, &(ze_fence_desc_t){ZE_STRUCTURE_TYPE_FENCE_DESC}, &the.fence));
    OK(zeCommandListCreate(the.context, the.device, &list, &the.regular));
    OK(zeCommandListCreateImmediate(the.context, the.device, &queue, &the.immediate));
    OK(zeEventPoolCreate(the.context, &pool, 0, NULL, &the.pool));
    for (uint32_t i = 0; i < EVENTS; i++)
        OK(zeEventCreate(the.pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC, .index = i},
                         &the.events[i]));
}

int bench_open(void **state) {
    (void)state;
    ze_driver_handle_t driver;
    uint32_t one = 1;
    OK(zeInit(0));
    OK(zeDriverGet(&one, &driver));
    OK(zeDeviceGet(driver, &one, &the.device));
    OK(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &the.context));
    OK(load_module(rule_kernels, rule_kernels_size, &the.module, NULL));
    the.transform = load_kernel("transform");
    the.mathematics = load_kernel("mathematics");
    the.store_through = load_kernel("store_through");
    make_queues();
    const ze_device_mem_alloc_desc_t device = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_host_mem_alloc_desc_t host = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    OK(zeMemAllocDevice(the.context, &device, BYTES, 0, the.device, (void **)&the.a));
    OK(zeMemAllocDevice(the.context, &device, BYTES, 0, the.device, (void **)&the.b));
    OK(zeMemAllocHost(the.context, &host, BYTES, 0, (void **)&the.host));
    memset(the.host, 0, BYTES);
    return 0;
}

int bench_close(void **state) {
    (void)state;
    OK(zeCommandListDestroy(the.regular));
    OK(zeCommandListDestroy(the.immediate));
    OK(zeFenceDestroy(the.fence));
    OK(zeCommandQueueDestroy(the.queue));
    for (int i = 0; i < EVENTS; i++) OK(zeEventDestroy(the.events[i]));
    OK(zeEventPoolDestroy(the.pool));
    OK(zeKernelDestroy(the.transform));
    OK(zeKernelDestroy(the.mathematics));
    OK(zeKernelDestroy(the.store_through));
    OK(zeModuleDestroy(the.module));
    OK(zeMemFree(the.context, the.a));
    OK(zeMemFree(the.context, the.b));
    OK(zeMemFree(the.context, the.host));
    OK(zeContextDestroy(the.context));
    return 0;
}

void fill(ze_command_list_handle_t list, int *to, int value, ze_event_handle_t signal) {
    OK(zeCommandListAppendMemoryFill(list, to, &value, sizeof value, BYTES, signal, 0, NULL));
}

void copy(ze_command_list_handle_t list, void *to, const void *from) {
    OK(zeCommandListAppendMemoryCopy(list, to, from, BYTES, NULL, 0, NULL));
}

void barrier(ze_command_list_handle_t list) {
    OK(zeCommandListAppendBarrier(list, NULL, 0, NULL));
}

void transform(ze_command_list_handle_t list, int *out, const int *in, uint32_t count) {
    const struct {
        char unused;
        int64_t scale;
        int shift[3];
    } how = {0, 3, {0, 1, 2}};
    OK(zeKernelSetArgumentValue(the.transform, 0, sizeof out, &out));
    OK(zeKernelSetArgumentValue(the.transform, 1, sizeof in, &in));
    OK(zeKernelSetArgumentValue(the.transform, 2, sizeof how, &how));
    OK(zeCommandListAppendLaunchKernel(list, the.transform, &(ze_group_count_t){count, 1, 1}, NULL, 0, NULL));
}

void store_through(const int *address) {
    OK(zeKernelSetArgumentValue(the.store_through, 0, sizeof address, &address));
    OK(zeCommandListAppendLaunchKernel(the.immediate, the.store_through, &(ze_group_count_t){1, 1, 1}, NULL,
                                       0, NULL));
}

ze_result_t finish(void) {
    OK(zeEventHostReset(the.events[1]));
    OK(zeCommandListAppendBarrier(the.immediate, the.events[1], 0, NULL));
    return zeEventHostSynchronize(the.events[1], FOREVER);
}

ze_result_t submit(void) {
    OK(zeCommandListClose(the.regular));
    return zeCommandQueueExecuteCommandLists(the.queue, 1, &the.regular, NULL);
}
