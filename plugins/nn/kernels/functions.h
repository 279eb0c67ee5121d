/* exp, tanh and GELU without branches or library calls, so that the host's loops over them use vectors.
 * A NaN passes through each. */

NN_FUNCTION float nn_clamp(float x, float low, float high) {
    const float raised = x < low ? low : x;
    return raised > high ? high : raised;
}

/* Splits x as n ln 2 + r, and returns e^r - 1. `*exponent` is n, in two's complement. */
NN_FUNCTION float nn_reduced_expm1(float x, unsigned *exponent) {
    const float rounder = 12582912.0F; /* Adding 1.5 * 2^23 leaves an integer in the low bits. */
    const float rounded = NN_FMA(x, 1.44269504F, rounder);
    const float n = rounded - rounder;
    const float r = NN_FMA(n, 2.12194440e-4F, NN_FMA(n, -0.693359375F, x));
    float series = NN_FMA(r, 1.0F / 5040, 1.0F / 720);
    series = NN_FMA(series, r, 1.0F / 120);
    series = NN_FMA(series, r, 1.0F / 24);
    series = NN_FMA(series, r, 1.0F / 6);
    series = NN_FMA(series, r, 0.5F);
    *exponent = NN_BITS_OF(rounded) - NN_BITS_OF(rounder);
    return NN_FMA(series * r, r, r);
}

NN_FUNCTION float nn_exp_of(float x) {
    unsigned exponent;
    const float fraction = 1.0F + nn_reduced_expm1(nn_clamp(x, -105.0F, 89.0F), &exponent);
    /* Two factors reach the subnormals and infinity, where 2^n alone is not a normal number. */
    const unsigned both = exponent + 254;
    const unsigned first = both / 2;
    return fraction * NN_FLOAT_OF(first << 23) * NN_FLOAT_OF((both - first) << 23);
}

NN_FUNCTION float nn_tanh_of(float x) {
    unsigned exponent;
    const float small = nn_reduced_expm1(2.0F * nn_clamp(x, -10.0F, 10.0F), &exponent);
    const float scale = NN_FLOAT_OF((exponent + 127) << 23);
    const float grown = NN_FMA(scale, small, scale - 1.0F); /* e^2x - 1, accurate near 0. */
    return grown / (grown + 2.0F);
}

/* x (1 + tanh u) / 2 is x / (1 + e^-2u), which does not cancel for negative x. */
NN_FUNCTION float nn_gelu_of(float x) {
    return x / (1.0F + nn_exp_of(-1.59576912F * x * NN_FMA(0.044715F * x, x, 1.0F)));
}
