/* The stand-in's one kernel takes this. Strides are between rows, columns and matrices. */
typedef struct multiplication {
    const float *a, *b;
    float *c, *workspace_end;
    long long a_strides[3], b_strides[3], c_strides[3];
    int rows, columns, depth;
    float alpha, beta;
} multiplication;
