/* Gives a tape's buffers offsets in a pool, around what is there already. */
#ifndef GTREE_PLAN_PLACE_H
#define GTREE_PLAN_PLACE_H

#include "tape/tape.h"

typedef struct range {
    uint64_t start, end;
} range;

typedef ARRAY(range) ranges;

/* Sorts ranges, and joins those that touch. */
void ranges_coalesce(ranges *list);
/* In a sorted list whose ranges do not overlap: the first that ends after `offset`; whether any has a byte in
 * `wanted`. */
size_t ranges_find(const ranges *list, uint64_t offset);
bool ranges_meet(const ranges *list, range wanted);
uint64_t ranges_bytes(const ranges *list);

typedef enum role {
    ROLE_ELSEWHERE, /* It takes no room in the pool. */
    ROLE_TEMPORARY,
    ROLE_OUTPUT,
    ROLE_COPIED, /* An input that is copied in, and back if written; or a result that is copied out. */
} role;

/* Where each buffer goes when every input stays where it is and every result stays in the pool. */
role place_usual_role(const buffer *each);

/* What lies in the pool already. */
typedef struct donation {
    uint32_t input;
    range place; /* Free after the input's last use. */
} donation;

typedef struct obstacles {
    ranges taken;
    ARRAY(donation) donations;
} obstacles;

/* The result depends only on the arguments. Outputs are placed first, as low as they go, so that a loop
 * soon finds itself where it has been before. `written` gets all the bytes that the tape's buffers take. */
gtree_status place_tape(const tape *self, const uint8_t *roles, const obstacles *around, uint64_t *offsets,
                        ranges *written);

#endif
