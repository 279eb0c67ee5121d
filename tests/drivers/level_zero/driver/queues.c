/* Queues, and when their work runs: only as much of it as the host waits for. */
#include "driver.h"

enum { MAX_BACKLOG = 8192, POLLS_BEFORE_PROGRESS = 4 };

typedef struct submission {
    struct submission *next;
    command *work;
    object *user;
    bool owned;
} submission;

static queue *queues;

ze_result_t queue_create(void *context, const ze_command_queue_desc_t *desc, queue **result) {
    static uint64_t last_id;
    TRY(object_check(context, CONTEXT));
    if (desc->ordinal >= QUEUE_GROUPS || desc->index != 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    queue *self = object_create(QUEUE, sizeof *self, context);
    self->id = ++last_id;
    self->group = desc->ordinal;
    self->is_synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    self->next = queues;
    *result = queues = self;
    return ZE_RESULT_SUCCESS;
}

static void clear_queue(void *handle) {
    queue *self = handle, **link = &queues;
    while (*link != self) link = &(*link)->next;
    *link = self->next;
    free(self->footprints);
}

ze_result_t queue_destroy(queue *self) {
    return object_destroy(self, QUEUE, clear_queue);
}

static void count_pending(queue *self, const submission *entry, int change) {
    object *used;
    for (uint32_t i = 0; (used = command_object(entry->work, i)); i++) used->pending += change;
    if (entry->user) entry->user->pending += change;
    self->head.pending += change;
}

void queue_submit(queue *self, command *work, object *user, bool owned) {
    submission *entry = new_memory(sizeof *entry);
    *entry = (submission){NULL, work, user, owned};
    count_pending(self, entry, 1);
    *(self->first ? &self->last->next : &self->first) = entry;
    self->last = entry;
    self->submitted++;
}

static ze_result_t run_until_set(const signal_state *awaited);

/* These three return ZE_RESULT_NOT_READY if nothing that was submitted can end a wait. */
static ze_result_t run_next(queue *self) {
    submission *entry = self->first;
    ze_result_t result = ZE_RESULT_SUCCESS;
    self->is_running = true;
    for (uint32_t i = 0; i < entry->work->wait_count && !result; i++)
        result = run_until_set(entry->work->waits[i]);
    self->is_running = false;
    TRY(result);
    TRY(execute(self, entry->work));
    self->first = entry->next;
    self->finished++;
    count_pending(self, entry, -1);
    if (entry->owned) command_destroy(entry->work);
    free(entry);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t run_through(queue *self, uint64_t serial) {
    while (self->finished < serial) TRY(run_next(self));
    /* A fence is no work of its own. */
    while (self->first && self->first->work->kind == FINISH) TRY(run_next(self));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t run_until_set(const signal_state *awaited) {
    for (queue *other = queues; other && !awaited->is_set; other = other->next) {
        const submission *entry = other->is_running ? NULL : other->first;
        uint64_t serial = other->finished + 1;
        for (; entry && (entry->work->signal != awaited || entry->work->kind == RESET); entry = entry->next)
            serial++;
        const ze_result_t result = entry ? run_through(other, serial) : ZE_RESULT_SUCCESS;
        if (result != ZE_RESULT_NOT_READY) TRY(result);
    }
    return awaited->is_set ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

/* What the host has seen finish comes before all that it submits later. */
static void observe(const proof *known) {
    for (queue *each = queues; each; each = each->next) order_after(each, known, each->submitted + 1);
}

ze_result_t host_wait(queue *self, signal_state *awaited, uint64_t timeout) {
    const uint64_t last = awaited ? 0 : self->submitted;
    uint32_t *polls = awaited ? &awaited->polls : &self->polls;
    const bool is_done = awaited ? awaited->is_set : !self->first;
    if (!is_done && timeout == 0 && ++*polls % POLLS_BEFORE_PROGRESS) return ZE_RESULT_NOT_READY;
    for (;;) {
        const ze_result_t result = awaited ? run_until_set(awaited) : run_through(self, last);
        if (!result) break;
        if (result != ZE_RESULT_NOT_READY || timeout != UINT64_MAX) return result;
        if (!await_other_threads())
            return violation(ZE_RESULT_ERROR_DEVICE_LOST, "a wait for this %s can never finish",
                             object_name(awaited ? &awaited->head : &self->head));
    }
    *polls = 0;
    observe(awaited ? &awaited->proof : &(proof){self->id, last});
    return ZE_RESULT_SUCCESS;
}

ze_result_t queue_settle(queue *self) {
    if (self->is_synchronous) return host_wait(self, NULL, UINT64_MAX);
    if (self->submitted - self->finished <= MAX_BACKLOG) return ZE_RESULT_SUCCESS;
    const ze_result_t result = run_through(self, self->submitted - MAX_BACKLOG);
    return result == ZE_RESULT_NOT_READY ? ZE_RESULT_SUCCESS : result;
}

static ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_queue_desc_t *desc, ze_command_queue_handle_t *result) {
    BEGIN_CALL;
    queue *self;
    TRY(queue_create(context, desc, &self));
    *result = (ze_command_queue_handle_t)self;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_queue(ze_command_queue_handle_t handle) {
    BEGIN_CALL;
    return queue_destroy((queue *)handle);
}

static ze_result_t submit_list(queue *self, ze_command_list_handle_t handle) {
    TRY(object_check_idle(handle, LIST));
    list *commands = (list *)handle;
    if (!commands->is_closed)
        return violation(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
                         "an unclosed or immediate list was executed");
    if (commands->group != self->group || commands->head.parent != self->head.parent)
        return violation(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
                         "a list was executed in another group or context");
    for (command *work = commands->first; work; work = work->next) {
        const object *used;
        for (uint32_t i = 0; (used = command_object(work, i)); i++)
            if (used->destroyed)
                return violation(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a list uses a destroyed %s",
                                 object_name(used));
        queue_submit(self, work, &commands->head, false);
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t submit_fence(queue *self, ze_fence_handle_t handle) {
    TRY(object_check_idle(handle, FENCE));
    signal_state *fence = (signal_state *)handle;
    if (fence->head.parent != &self->head || fence->is_set)
        return violation(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                         "a fence is another queue's or was not reset");
    command *work = command_create(FINISH, 0, 0);
    work->signal = fence;
    fence->head.references++;
    queue_submit(self, work, NULL, true);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t execute_lists(ze_command_queue_handle_t handle, uint32_t count,
                                 ze_command_list_handle_t *lists, ze_fence_handle_t fence) {
    BEGIN_CALL;
    FIND(queue, self, handle, QUEUE);
    for (uint32_t i = 0; i < count; i++) TRY(submit_list(self, lists[i]));
    if (fence) TRY(submit_fence(self, fence));
    return queue_settle(self);
}

static ze_result_t synchronize(ze_command_queue_handle_t handle, uint64_t timeout) {
    BEGIN_CALL;
    FIND(queue, self, handle, QUEUE);
    return host_wait(self, NULL, timeout);
}

TABLE(CommandQueue, command_queue, .pfnCreate = create_queue, .pfnDestroy = destroy_queue,
      .pfnExecuteCommandLists = execute_lists, .pfnSynchronize = synchronize)
