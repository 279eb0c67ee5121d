/* The objects that each test of the driver starts with, made through the real loader. */
#ifndef SIMZE_BENCH_H
#define SIMZE_BENCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <level_zero/ze_api.h>

#define OK(call) assert_int_equal(call, ZE_RESULT_SUCCESS)
#define FOREVER UINT64_MAX

enum { COUNT = 64, BYTES = COUNT * sizeof(int), EVENTS = 2 };

typedef struct bench {
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_module_handle_t module;
    ze_kernel_handle_t transform, mathematics, store_through;
    ze_command_queue_handle_t queue;
    ze_fence_handle_t fence;
    ze_command_list_handle_t regular, immediate;
    ze_event_pool_handle_t pool;
    ze_event_handle_t events[EVENTS];
    int *a, *b; /* COUNT each, on the device. */
    int *host;  /* COUNT zeros that the device can reach. */
} bench;

extern bench the;

int bench_open(void **state);
int bench_close(void **state);

ze_result_t load_module(const unsigned char *code, size_t size, ze_module_handle_t *module,
                        ze_module_build_log_handle_t *log);
void fill(ze_command_list_handle_t list, int *to, int value, ze_event_handle_t signal);
void copy(ze_command_list_handle_t list, void *to, const void *from);
void barrier(ze_command_list_handle_t list);
/* out[i] = 3 * in[i] + i % 3 */
void transform(ze_command_list_handle_t list, int *out, const int *in, uint32_t count);
void store_through(const int *address);
/* Waits for the immediate list, and closes and executes the regular one. */
ze_result_t finish(void);
ze_result_t submit(void);

#endif
