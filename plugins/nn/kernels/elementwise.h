/* Kernels with one item for each element. The output may be an input, so nothing here is `restrict`. */

#define NN_UNARY(name, formula)                                                     \
    NN_KERNEL nn_##name(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *in) { \
        NN_FIND_ITEM;                                                               \
        const float x = in[item.at[1]];                                             \
        out[item.at[0]] = (formula);                                                \
    }

#define NN_BINARY(name, formula)                                                                             \
    NN_KERNEL nn_##name(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *a, NN_GLOBAL const float *b) { \
        NN_FIND_ITEM;                                                                                        \
        const float x = a[item.at[1]];                                                                       \
        const float y = b[item.at[2]];                                                                       \
        out[item.at[0]] = (formula);                                                                         \
    }

#define NN_WITH_SCALAR(name, formula)                                                        \
    NN_KERNEL nn_##name(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const float *in, float y) { \
        NN_FIND_ITEM;                                                                        \
        const float x = in[item.at[1]];                                                      \
        out[item.at[0]] = (formula);                                                         \
    }

NN_UNARY(relu, x < 0.0F ? 0.0F : x)
NN_UNARY(exp, nn_exp_of(x))
NN_UNARY(tanh, nn_tanh_of(x))
NN_UNARY(gelu, nn_gelu_of(x))

NN_BINARY(add, x + y)
NN_BINARY(subtract, x - y)
NN_BINARY(multiply, (x * y))
NN_BINARY(divide, x / y)
NN_BINARY(tanh_backward, NN_FMA(-x, x, 1.0F) * y)

NN_WITH_SCALAR(add_scalar, x + y)
NN_WITH_SCALAR(subtract_scalar, x - y)
NN_WITH_SCALAR(multiply_scalar, (x * y))
NN_WITH_SCALAR(divide_scalar, x / y)
NN_WITH_SCALAR(scalar_subtract, y - x)
NN_WITH_SCALAR(scalar_divide, y / x)

/* Moves bits, so it serves f32 and i32. */
NN_KERNEL nn_copy(NN_WALK, NN_GLOBAL unsigned *out, NN_GLOBAL const unsigned *in) {
    NN_FIND_ITEM;
    out[item.at[0]] = in[item.at[1]];
}

NN_KERNEL nn_accumulate(NN_WALK, NN_GLOBAL float *total, NN_GLOBAL const float *in, float scale) {
    NN_FIND_ITEM;
    total[item.at[0]] = NN_FMA(scale, in[item.at[1]], total[item.at[0]]);
}

NN_KERNEL nn_adam(NN_WALK, NN_GLOBAL float *weights, NN_GLOBAL float *means, NN_GLOBAL float *squares,
                  NN_GLOBAL const float *gradients, float rate, float mean_decay, float square_decay,
                  float epsilon) {
    NN_FIND_ITEM;
    const float gradient = gradients[item.at[3]];
    const float mean = NN_FMA(mean_decay, means[item.at[1]], (1.0F - mean_decay) * gradient);
    const float square =
        NN_FMA(square_decay, squares[item.at[2]], (1.0F - square_decay) * gradient * gradient);
    /* Where gradients stop, both averages would decay through the subnormals, which many CPUs are slow at. */
    means[item.at[1]] = mean > -1e-30F && mean < 1e-30F ? 0.0F : mean;
    squares[item.at[2]] = square < 1e-35F ? 0.0F : square;
    weights[item.at[0]] -= rate * mean / (NN_SQRT(square) + epsilon);
}
