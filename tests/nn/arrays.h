/* The nn tests' harness: tensors in awkward layouts beside their values as doubles. Each test runs in a scope
 * on the device that the program is given, so it releases nothing. */
#ifndef TESTS_NN_ARRAYS_H
#define TESTS_NN_ARRAYS_H

#include <graphtree/graphtree.h>
#include <graphtree/nn.h>

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
/* It needs the headers above. */
#include <cmocka.h>

extern const char *device;
extern gtree_runtime *runtime;
extern gtree_stream *stream;

#define OK(call) check_status(call, GTREE_OK, "", __FILE__, __LINE__)
#define REFUSED(part, call) check_status(call, GTREE_INVALID_ARGUMENT, part, __FILE__, __LINE__)
void check_status(gtree_status status, gtree_status wanted, const char *part, const char *file, int line);

typedef enum form {
    DENSE,
    SHIFTED,    /* Dense, at an address that no vector is aligned to. */
    PADDED,     /* Gaps between rows. */
    SPACED,     /* Gaps between all elements. */
    TRANSPOSED, /* The first axis is the fastest. */
    REPEATED,   /* The first axis has stride 0, so it cannot be written. */
    FORMS
} form;

#define EACH_FORM(name) for (form name = DENSE; (name) < FORMS; (name)++)
#define EACH_WRITABLE_FORM(name) for (form name = DENSE; (name) < REPEATED; (name)++)
#define F32(...) GTREE_SHAPE(GTREE_F32, __VA_ARGS__)
#define I32(...) GTREE_SHAPE(GTREE_I32, __VA_ARGS__)

typedef struct array {
    gtree_tensor *tensor;
    double *values; /* In row-major order. */
    int64_t count;
} array;

/* Random values from `low` up to `high`. */
array random_array(form how, const gtree_layout *shape, double low, double high);
array array_of(form how, const gtree_layout *shape, const double *values);
gtree_tensor *any_tensor(const gtree_layout *shape);
double *doubles(int64_t count); /* Zeroed, until the test ends. */
double *values_of(gtree_tensor *tensor);

/* The element of `from` that broadcasting puts at row-major `index` of `to`. */
int64_t broadcast_index(const gtree_layout *from, const gtree_layout *to, int64_t index);

/* Checks dtype, shape and values. The error allowed is `tolerance` times 1 + the value's size. */
#define EXPECT(tensor, shape, values, tolerance) \
    check_tensor(tensor, shape, values, tolerance, __FILE__, __LINE__)
void check_tensor(gtree_tensor *tensor, const gtree_layout *shape, const double *values, double tolerance,
                  const char *file, int line);

/* Each runs the op and compares it with a reference. Both operands of the second have rank 2 or more. */
void check_linear(array x, array weight, const array *bias);
void check_matmul(array a, array b, const gtree_layout *shape);

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin_test, end_test)
int begin_test(void **state);
int end_test(void **state);

#define NN_TESTS(...)                                                         \
    int main(int count, char **words) {                                       \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                      \
        device = count > 1 ? words[1] : "cpu";                                \
        return cmocka_run_group_tests(tests, open_device, close_device) != 0; \
    }
int open_device(void **state);
int close_device(void **state);

#endif
