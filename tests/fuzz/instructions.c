/* The calls that make, change and read tensors. None leaves a value undefined. */
#include "machine.h"

gtree_tensor **next_register(frame *self) {
    return &self->registers[next_byte(&self->code) % REGISTERS];
}

void note(frame *self, uint64_t observed) {
    if (!self->inside) self->machine->journal = (self->machine->journal + observed + 1) * 0x100000001b3U;
}

void store(frame *self, gtree_status status, gtree_tensor *tensor) {
    gtree_tensor **place = next_register(self);
    note(self, status);
    if (status != GTREE_OK) return;
    if (!self->inside) gtree_tensor_release(*place);
    *place = tensor;
}

/* A tensor with too many elements gets a size that is refused. */
static size_t packed_size(const gtree_tensor *tensor) {
    const gtree_layout *layout = gtree_tensor_layout(tensor);
    return layout && layout->elements <= MOST_ELEMENTS
               ? (size_t)layout->elements * gtree_dtype_size(layout->dtype)
               : 0;
}

uint8_t read_tensor(frame *self, gtree_tensor *tensor) {
    uint8_t bytes[MOST_ELEMENTS * 16] = {0};
    gtree_tensor_info info = {GTREE_SIZED(gtree_tensor_info)};
    note(self, gtree_read(self->stream, tensor, bytes, packed_size(tensor)));
    for (size_t i = 0; i < packed_size(tensor); i++) note(self, bytes[i]);
    note(self, gtree_tensor_inspect(tensor, &info));
    note(self, info.version);
    note(self, info.offset);
    return bytes[0];
}

static void count_from(uint8_t first, uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(first + 7 * i);
}

static void create(frame *self) {
    uint8_t bytes[MOST_ELEMENTS * 4];
    gtree_tensor *made = NULL;
    const uint8_t choice = next_byte(&self->code);
    count_from(choice, bytes, sizeof bytes);
    const gtree_layout *layout =
        choice % 4 ? GTREE_SHAPE(GTREE_U32, choice % 4 == 1 ? 8 : 4) : GTREE_SHAPE(GTREE_U32, 4, 4);
    const gtree_status status = gtree_tensor_create(self->stream, layout, bytes, &made);
    store(self, status, made);
}

static void write_elements(frame *self) {
    uint8_t bytes[MOST_ELEMENTS * 16];
    gtree_tensor *target = *next_register(self);
    count_from(next_byte(&self->code), bytes, sizeof bytes);
    note(self, gtree_write(self->stream, target, bytes, packed_size(target)));
}

static gtree_scalar next_scalar(frame *self) {
    const uint8_t choice = next_byte(&self->code);
    gtree_scalar scalar = choice % 8 ? gtree_integer(choice / 8) : gtree_real(choice - 64.5);
    if (choice % 2) gtree_body_parameter(self->stream, 0, &scalar);
    return scalar;
}

static void mix(frame *self, bool in_place) {
    gtree_tensor *a = *next_register(self), *b = *next_register(self), *made = NULL;
    const gtree_scalar factor = next_scalar(self);
    if (in_place) {
        note(self, try_mix_into(self->stream, a, factor, b));
    } else {
        const gtree_status status = try_mix(self->stream, a, factor, b, &made);
        store(self, status, made);
    }
}

static void copy_or_fill(frame *self, bool copies) {
    gtree_tensor *target = *next_register(self);
    if (target && gtree_tensor_layout(target)->elements > MOST_ELEMENTS) return; /* Merely slow. */
    note(self, copies ? gtree_copy(self->stream, target, *next_register(self))
                      : gtree_fill(self->stream, target, next_scalar(self)));
}

static void make_common_view(frame *self) {
    gtree_tensor *source = *next_register(self), *view = NULL;
    const uint8_t choice = next_byte(&self->code), start = next_byte(&self->code) % 6;
    const uint32_t axis = choice / 4 % 3;
    const int64_t length = choice / 16;
    const gtree_status status =
        choice % 4 == 0   ? gtree_tensor_slice(self->stream, source, axis, start, length, &view)
        : choice % 4 == 1 ? gtree_tensor_select(self->stream, source, axis, start, &view)
        : choice % 4 == 2
            ? gtree_tensor_transpose(self->stream, source, 0, axis, &view)
            : gtree_tensor_reshape(self->stream, source, axis, (int64_t[]){length, start}, &view);
    store(self, status, view);
}

/* The host may have let go of an input by the time of the call, so that a donation counts. A body calls the
 * functions before its own, or itself. */
static void call(frame *self) {
    machine *whole = self->machine;
    const size_t callable =
        self->inside ? (size_t)(self->inside - whole->routines) + 1 : whole->routine_count;
    if (!callable) return;
    const uint8_t choice = next_byte(&self->code);
    const routine *callee = &whole->routines[choice % callable];
    gtree_tensor **places[] = {next_register(self), next_register(self)};
    gtree_tensor *inputs[] = {*places[0], *places[1]}, *outputs[OPERANDS] = {NULL};
    const gtree_scalar parameter = next_scalar(self);
    const size_t count = choice == UINT8_MAX ? 1 : OPERANDS;
    const bool is_accepted = inputs[0] && inputs[1] && count == OPERANDS && callee != self->inside;
    for (size_t i = 0; i < OPERANDS && is_accepted; i++)
        if (callee->input_flags[i] & GTREE_INPUT_DONATED) gtree_tensor_retain(inputs[i]);
    if (is_accepted && !self->inside && choice & 64 && callee->input_flags[0] & GTREE_INPUT_DONATED) {
        gtree_tensor_release(*places[0]);
        *places[0] = NULL;
    }
    const gtree_status status = gtree_call_with(
        self->stream, &(gtree_call_desc){GTREE_SIZED(gtree_call_desc), callee->function, inputs, count,
                                         outputs, OPERANDS, &parameter, 1, choice / 32 % 2});
    for (size_t i = 0; i < OPERANDS; i++) store(self, status, outputs[i]);
}

/* What is read decides whether the next byte is skipped, and so what follows. */
static void branch_on_a_value(frame *self) {
    if (read_tensor(self, *next_register(self)) % 2) next_byte(&self->code);
}

void run_instruction(frame *self) {
    switch (next_byte(&self->code) % 12) {
    case 0:
    case 1: mix(self, false); break;
    case 2: mix(self, true); break;
    case 3: create(self); break;
    case 4: write_elements(self); break;
    case 5: copy_or_fill(self, true); break;
    case 6: copy_or_fill(self, false); break;
    case 7: make_common_view(self); break;
    case 8: store(self, GTREE_OK, NULL); break;
    case 9: branch_on_a_value(self); break;
    default: call(self); break;
    }
}
