#include "instructions.h"

#include "ops.h"

int draw(uint64_t *state, int bound) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93U;
    return (int)((bits ^ bits >> 29) % (uint64_t)bound);
}

/* These take one, two and three blocks of the pool. */
int draw_length(uint64_t *state) {
    return (int[]){6, 6, 70, LONGEST}[draw(state, 4)];
}

void routine_generate(routine *made, uint64_t *state) {
    static const opcode usual[] = {MIX,    MIX,    MIX,      MIX,      MIX, MIX_BY_PARAMETER, VIEW, VIEW,
                                   FILLED, FILLED, UPLOADED, MIX_INTO, COPY};
    *made = (routine){1 + draw(state, MOST_INPUTS), draw(state, 8) ? 1 + draw(state, MOST_OUTPUTS) : 0,
                      1 + draw(state, MOST_INSTRUCTIONS)};
    made->writes = draw(state, 2);
    const int first = made->inputs + 1;
    for (int i = 0; i < made->length; i++) {
        const opcode code = draw(state, 60) ? usual[draw(state, made->writes ? 13 : 11)] : BRANCH_ON_VALUE;
        const int a = draw(state, 2) ? first + i - 1 - (i == 0) : draw(state, first + i);
        made->code[i] = (instruction){code, a, draw(state, first + i),
                                      (uint32_t)(code == FILLED ? draw_length(state) : draw(state, 1000))};
    }
    for (int i = 0; i < made->outputs; i++)
        made->returned[i] = !draw(state, 12) ? -1
                            : draw(state, 5) ? first + draw(state, made->length)
                                             : draw(state, first);
    for (int i = 0; i < made->inputs; i++)
        made->flags[i] = (uint32_t[]){
            0, 0, 0, GTREE_INPUT_DONATED, GTREE_INPUT_DONATED, GTREE_INPUT_STATIC}[draw(state, 6)];
}

vector view_model(vector source, uint32_t number) {
    if (number % 4 == 0) return (vector){source.array, source.offset, source.length, 0};
    if (number % 4 == 1 && source.length > 1)
        return (vector){source.array, source.offset, source.length > 70 ? 70 : (source.length + 1) / 2,
                        2 * source.stride};
    const int length = source.length > 6 ? 6 : source.length > 3 ? 3 : source.length;
    return (vector){source.array, source.offset + (source.length - length) * source.stride, length,
                    source.stride};
}

static gtree_status view_as(gtree_stream *on, gtree_tensor *source, vector shape, gtree_tensor **view) {
    return gtree_tensor_view(
        on, source, &(gtree_layout){GTREE_U32, 1, .shape = {shape.length}, .strides = {shape.stride}},
        4 * (int64_t)shape.offset, view);
}

static vector shape_of(const gtree_tensor *tensor) {
    return (vector){NULL, 0, (int)gtree_tensor_layout(tensor)->shape[0],
                    (int)gtree_tensor_layout(tensor)->strides[0]};
}

gtree_status view_issue(gtree_stream *on, gtree_tensor *source, uint32_t number, gtree_tensor **view) {
    return view_as(on, source, view_model(shape_of(source), number), view);
}

/* The second operand takes the first's length: it is cut short, or its first element is broadcast. */
static vector fitted(vector b, int length) {
    return (vector){b.array, b.offset, length, b.length < length ? 0 : b.stride};
}

static vector model_one(instruction next, const vector *registers, uint32_t parameter) {
    const vector a = registers[next.a], b = fitted(registers[next.b], a.length);
    switch (next.code) {
    case VIEW: return view_model(a, next.number);
    case FILLED: return vector_new((int)next.number, parameter, 0);
    case UPLOADED: return vector_new(6, next.number, 1);
    case MIX_INTO:
    case COPY:
        if (a.stride) vector_mix(a, a, next.code == COPY ? 0 : next.number, b);
        return a;
    default: {
        const vector out = vector_new(a.length, 0, 0);
        vector_mix(out, a,
                   next.code == MIX                ? next.number
                   : next.code == MIX_BY_PARAMETER ? parameter
                                                   : *element(a, 0) % 2,
                   b);
        return out;
    }
    }
}

static gtree_status issue_one(gtree_stream *on, instruction next, gtree_tensor *const *registers,
                              gtree_scalar parameter, gtree_tensor **out) {
    gtree_tensor *a = *out = registers[next.a], *b = registers[next.b];
    const vector shape = shape_of(a);
    uint32_t values[LONGEST];
    if (shape_of(b).length != shape.length) GTREE_TRY(view_as(on, b, fitted(shape_of(b), shape.length), &b));
    switch (next.code) {
    case MIX: return try_mix(on, a, gtree_integer(next.number), b, out);
    case MIX_BY_PARAMETER: return try_mix(on, a, parameter, b, out);
    case MIX_INTO: return shape.stride ? try_mix_into(on, a, gtree_integer(next.number), b) : GTREE_OK;
    case COPY:
        if (!shape.stride) return GTREE_OK;
        return shape.length <= 6 || shape.stride * shape_of(b).stride == 1
                   ? gtree_copy(on, a, b)
                   : try_mix_into(on, a, gtree_integer(0), b);
    case VIEW: return view_issue(on, a, next.number, out);
    case FILLED:
        GTREE_TRY(gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, next.number), NULL, out));
        return gtree_fill(on, *out, parameter);
    case UPLOADED:
        for (uint32_t i = 0; i < 6; i++) values[i] = next.number + i;
        return gtree_tensor_create(on, GTREE_SHAPE(GTREE_U32, 6), values, out);
    default:
        GTREE_TRY(gtree_read(on, a, values, 4 * (size_t)shape.length));
        return try_mix(on, a, gtree_integer(values[0] % 2), b, out);
    }
}

void routine_model(const routine *self, const vector *inputs, uint32_t parameter, vector *outputs) {
    vector registers[REGISTERS];
    for (int i = 0; i <= self->inputs; i++) registers[i] = i < self->inputs ? inputs[i] : self->outside_model;
    for (int i = 0; i < self->length; i++)
        registers[self->inputs + 1 + i] = model_one(self->code[i], registers, parameter);
    for (int i = 0; i < self->outputs; i++)
        outputs[i] = self->returned[i] < 0 ? (vector){0} : registers[self->returned[i]];
}

gtree_status routine_issue(const routine *self, gtree_stream *on, gtree_tensor *const *inputs,
                           gtree_scalar parameter, gtree_tensor **outputs) {
    gtree_tensor *registers[REGISTERS] = {0};
    for (int i = 0; i <= self->inputs; i++) registers[i] = i < self->inputs ? inputs[i] : self->outside;
    for (int i = 0; i < self->length; i++)
        GTREE_TRY(issue_one(on, self->code[i], registers, parameter, &registers[self->inputs + 1 + i]));
    for (int i = 0; i < self->outputs; i++)
        outputs[i] = self->returned[i] < 0 ? NULL : registers[self->returned[i]];
    return GTREE_OK;
}

gtree_status routine_body(gtree_stream *on, gtree_tensor *const *inputs, gtree_tensor **outputs, void *user) {
    gtree_scalar parameter;
    GTREE_TRY(gtree_body_parameter(on, 0, &parameter));
    return routine_issue(user, on, inputs, parameter, outputs);
}
