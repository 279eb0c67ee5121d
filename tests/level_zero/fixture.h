/* A stream on level_zero:0, the shift kernel, and some zeroed words, each a view of one tensor. */
#ifndef LEVEL_ZERO_FIXTURE_H
#define LEVEL_ZERO_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <graphtree/graphtree.h>
#include <graphtree/plugin.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define ON_DEVICE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define OK(call) expect(call, GTREE_OK, "", #call)
#define FAILS(call, status, part) expect(call, status, part, #call)

enum { WORDS = 4 };

extern const unsigned char test_kernels[];
extern const size_t test_kernels_size;
extern gtree_plugin_entry_function linked_plugin; /* If set, used instead of level_zero.so. */
extern gtree_runtime *runtime;
extern gtree_stream *stream;
extern gtree_kernel *shift_kernel;
extern gtree_tensor *words[WORDS];

int set_up(void **state);
int tear_down(void **state);

/* `part` must be in the message of a failure. */
void expect(gtree_status got, gtree_status wanted, const char *part, const char *call);
gtree_status load(const char *name, gtree_kernel **kernel);
gtree_status launch_once(gtree_stream *on, gtree_kernel *kernel, const gtree_argument *arguments,
                         size_t count);
/* words[to] = words[from] * 10 + digit */
gtree_status shift(gtree_stream *on, int to, int from, uint32_t digit);
uint32_t word(int index);
/* A function of no inputs and no outputs. */
gtree_function *function_of(gtree_body body);
uint64_t replays(void);

#endif
