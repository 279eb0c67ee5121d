/* The kernels by name. After the walk, each takes so many tensors, then f32 values, then i64 values. */
#ifndef NN_KERNEL_LIST_H
#define NN_KERNEL_LIST_H

#define NN_ELEMENTWISE_KERNELS(X) \
    X(copy, 2, 0, 0)              \
    X(relu, 2, 0, 0)              \
    X(exp, 2, 0, 0)               \
    X(tanh, 2, 0, 0)              \
    X(gelu, 2, 0, 0)              \
    X(add, 3, 0, 0)               \
    X(subtract, 3, 0, 0)          \
    X(multiply, 3, 0, 0)          \
    X(divide, 3, 0, 0)            \
    X(tanh_backward, 3, 0, 0)     \
    X(add_scalar, 2, 1, 0)        \
    X(subtract_scalar, 2, 1, 0)   \
    X(multiply_scalar, 2, 1, 0)   \
    X(divide_scalar, 2, 1, 0)     \
    X(scalar_subtract, 2, 1, 0)   \
    X(scalar_divide, 2, 1, 0)     \
    X(accumulate, 2, 1, 0)        \
    X(adam, 4, 4, 0)

#define NN_OTHER_KERNELS(X)            \
    X(sum, 2, 0, 0)                    \
    X(softmax, 2, 0, 0)                \
    X(layer_norm, 4, 1, 0)             \
    X(argmax, 2, 0, 0)                 \
    X(cross_entropy, 3, 0, 0)          \
    X(cross_entropy_backward, 3, 1, 0) \
    X(sample, 3, 0, 0)                 \
    X(range, 1, 0, 1)                  \
    X(embedding, 3, 0, 0)              \
    X(scatter_add, 3, 0, 0)            \
    X(cache_write, 2, 0, 1)            \
    X(product, 3, 0, 0)                \
    X(product_with_bias, 4, 0, 0)      \
    X(attention_scores, 3, 0, 1)       \
    X(attention_weights, 1, 0, 1)      \
    X(attention_mix, 3, 0, 1)          \
    X(uniform, 2, 0, 0)                \
    X(advance, 1, 0, 0)

#define NN_KERNELS(X) NN_ELEMENTWISE_KERNELS(X) NN_OTHER_KERNELS(X)

#define NN_KERNEL_ID(name, tensors, reals, integers) NN_KERNEL_##name,
typedef enum nn_kernel { NN_KERNELS(NN_KERNEL_ID) NN_KERNEL_COUNT } nn_kernel;

#endif
