/* What all of the cuda plugin's tests share. */
#ifndef CUDA_TESTS_COMMON_H
#define CUDA_TESTS_COMMON_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <cuda.h>
#include <graphtree/cuda.h>
#include <graphtree/graphtree.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define DRIVER(call) assert_int_equal(call, CUDA_SUCCESS)

#define OK(call)                                                                  \
    do {                                                                          \
        if ((call) != GTREE_OK) fail_msg("%s: %s", #call, gtree_error_message()); \
    } while (0)

#define CONTAINS(text, part)                                                  \
    do {                                                                      \
        if (!strstr(text, part)) fail_msg("\"%s\" lacks \"%s\"", text, part); \
    } while (0)

#define FAILS(call, status, part)              \
    do {                                       \
        assert_int_equal(call, status);        \
        CONTAINS(gtree_error_message(), part); \
    } while (0)

/* step(word, digit) makes the word word * 10 + digit, which shows what ran and in what order.
 * idle() does nothing. */
#define STEP_PTX                                                    \
    ".version 8.0\n.target sm_75\n.address_size 64\n"               \
    ".visible .entry step(.param .u64 word, .param .u32 digit) {\n" \
    "  .reg .b32 %value, %digit;\n"                                 \
    "  .reg .b64 %word;\n"                                          \
    "  ld.param.u64 %word, [word];\n"                               \
    "  ld.param.u32 %digit, [digit];\n"                             \
    "  ld.u32 %value, [%word];\n"                                   \
    "  mad.lo.u32 %value, %value, 10, %digit;\n"                    \
    "  st.u32 [%word], %value;\n"                                   \
    "  ret;\n"                                                      \
    "}\n"                                                           \
    ".visible .entry idle() { ret; }\n"

#endif
