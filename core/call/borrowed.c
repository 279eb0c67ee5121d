#include "call/borrowed.h"

#include "capture/state.h"
#include "tree/function.h"

OUT_OF_LINE gtree_status borrow_input(gtree_stream *stream, const gtree_call_desc *desc, size_t index,
                                      operand *made) {
    const gtree_function_desc *function = &desc->function->desc;
    const gtree_borrowed_input given = desc->borrowed[index];
    const uint64_t address = given.size ? (uintptr_t)given.address : 0;
    if (!device_has_pointers(stream->device))
        return FAIL(GTREE_UNSUPPORTED, "%s: input %zu is borrowed, but memory on %s has no addresses",
                    function->name, index, stream->device->name);
    if (given.size && (!address || given.size > GTREE_MAX_BYTES || address > UINT64_MAX - given.size))
        return FAIL(GTREE_INVALID_ARGUMENT,
                    "%s: input %zu is borrowed, and its address is NULL or its size is "
                    "too large",
                    function->name, index);
    GTREE_TRY(ARRAY_RESERVE(stream->capture->borrowed, desc->input_count));
    borrowed_input *room = &stream->capture->borrowed.items[index];
    room->at = (location){(void *)(uintptr_t)address, 0, address};
    /* Most of a layout is the same for all sizes, so that is written only when the room is new. */
    if (!room->layout.rank) room->layout = layout_of_bytes(0);
    room->layout.bytes = given.size;
    room->layout.elements = room->layout.shape[0] = (int64_t)given.size;
    *made = (operand){&room->at, 0, &room->layout, NULL, function->input_flags[index]};
    return GTREE_OK;
}
