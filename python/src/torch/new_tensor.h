/* Makes a tensor by the C++ functions behind `torch.empty_strided`, whose addresses the caller has found. */
#ifndef GTREE_NEW_TENSOR_H
#define GTREE_NEW_TENSOR_H

#include <stddef.h>
#include <stdint.h>

typedef struct tensor_maker {
    void *make;      /* at::detail::empty_strided_generic */
    void *wrap;      /* THPVariable_Wrap, for an rvalue */
    void *allocator; /* A c10::Allocator */
    uint64_t keys;   /* The bits of a c10::DispatchKeySet */
} tensor_maker;

#ifdef __cplusplus
extern "C" {
#endif

/* Gives a new reference to a Python object, or NULL if PyTorch has thrown. `sizes` has the shape and then the
 * strides. This is weak, since a package that was built without a C++ compiler lacks it. */
__attribute__((weak, visibility("hidden"))) void *new_tensor(const tensor_maker *maker, const int64_t *sizes,
                                                             size_t rank, int8_t scalar_type);

static inline int has_new_tensor(void) {
    return new_tensor != NULL;
}

#ifdef __cplusplus
}
#endif

#endif
