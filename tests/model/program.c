#include "program.h"

#include "instructions.h"
#include "ops.h"

#include <string.h>

enum { ROUTINES = 4, VARIABLES = 5, KEPT = 6, MOST_ACTIONS = 9, ITERATIONS = 24 };

typedef struct value {
    gtree_tensor *tensor;
    vector model;
    void *address; /* If it was pinned. */
} value;

typedef enum verb {
    CALL,
    DROP,
    KEEP,
    PIN,
    RENEW,
    REWRITE,
    TAKE_VIEW,
    ELSEWHERE,
    SLEEP,
    DOWNLOAD,
    ROUND_TRIP,
    TRIM
} verb;

typedef struct action {
    verb what;
    int routine, from[MOST_INPUTS], to[MOST_OUTPUTS];
    int one_time_in; /* More than 1 makes it a branch. */
    bool is_inline, parameter_varies, keeps_donated;
    uint32_t number;
} action;

typedef struct program {
    uint64_t state;
    gtree_stream *stream, *second;
    gtree_event *event;
    bool second_is_reading;
    gtree_stream *remote; /* It is on another device if there is one, and is made at its first use. */
    gtree_runtime *runtime;
    gtree_event *download;
    int download_length;
    uint32_t downloaded[LONGEST], expected[LONGEST];
    routine routines[ROUTINES];
    value values[VARIABLES + KEPT];
    int lengths[VARIABLES], next_kept;
} program;

static void assign(value *to, gtree_tensor *tensor, vector model) {
    gtree_tensor_release(to->tensor);
    *to = (value){tensor, model};
}

static gtree_status renew(program *self, int index) {
    const vector model = vector_new(self->lengths[index], (uint32_t)draw(&self->state, 1000), 3);
    gtree_tensor *tensor;
    GTREE_TRY(gtree_tensor_create(self->stream, GTREE_SHAPE(GTREE_U32, model.length), model.array, &tensor));
    assign(&self->values[index], tensor, model);
    return GTREE_OK;
}

static gtree_status order(program *self, gtree_stream *first, gtree_stream *then) {
    GTREE_TRY(gtree_stream_record(first, self->event));
    return gtree_stream_wait(then, self->event);
}

/* Only a write is the host's to order after the second stream's reads. A release is the library's. */
static gtree_status before_writing(program *self) {
    if (self->second_is_reading) GTREE_TRY(order(self, self->second, self->stream));
    self->second_is_reading = false;
    return GTREE_OK;
}

static gtree_status issue_inline(program *self, const routine *callee, gtree_tensor **inputs,
                                 gtree_scalar parameter, gtree_tensor **outputs) {
    GTREE_TRY(gtree_scope_begin(self->stream));
    GTREE_TRY(routine_issue(callee, self->stream, inputs, parameter, outputs));
    for (int i = 0; i < callee->outputs; i++) gtree_tensor_retain(outputs[i]);
    for (int i = 0; i < callee->inputs; i++)
        if (callee->flags[i] & GTREE_INPUT_DONATED) gtree_tensor_release(inputs[i]);
    return gtree_scope_end(self->stream, NULL, 0);
}

static gtree_status call(program *self, const action *next) {
    routine *callee = &self->routines[next->routine];
    gtree_tensor *inputs[MOST_INPUTS] = {0}, *outputs[MOST_OUTPUTS] = {0};
    vector input_models[MOST_INPUTS], output_models[MOST_OUTPUTS];
    if (!callee->outside) { /* Often an earlier call's result. */
        callee->outside = gtree_tensor_retain(self->values[next->number % VARIABLES].tensor);
        callee->outside_model = self->values[next->number % VARIABLES].model;
    }
    for (int i = 0; i < callee->inputs; i++) {
        inputs[i] = self->values[next->from[i]].tensor;
        input_models[i] = self->values[next->from[i]].model;
        if (callee->flags[i] & GTREE_INPUT_DONATED) gtree_tensor_retain(inputs[i]);
    }
    for (int i = 0; i < callee->inputs; i++)
        if ((callee->flags[i] & GTREE_INPUT_DONATED) && !next->keeps_donated)
            assign(&self->values[next->from[i]], NULL, (vector){0});
    if (callee->writes) GTREE_TRY(before_writing(self));
    const gtree_scalar parameter = gtree_integer(next->parameter_varies ? draw(&self->state, 1000) : 7);
    const gtree_call_desc desc = {
        GTREE_SIZED(gtree_call_desc), callee->function, inputs, (size_t)callee->inputs, outputs,
        (size_t)callee->outputs,      &parameter,       1};
    GTREE_TRY(next->is_inline ? issue_inline(self, callee, inputs, parameter, outputs)
                              : gtree_call_with(self->stream, &desc));
    routine_model(callee, input_models, (uint32_t)parameter.value.integer, output_models);
    for (int i = 0; i < callee->outputs; i++) {
        if (!outputs[i] != !output_models[i].array)
            return gtree_fail(GTREE_MISMATCH, "output %d is wrongly absent or present", i);
        assign(&self->values[next->to[i]], outputs[i], output_models[i]);
    }
    return GTREE_OK;
}

/* A download is collected only when the next one starts, by which time its tensor may have changed or gone.
 */
static gtree_status collect_download(program *self) {
    GTREE_TRY(gtree_event_synchronize(self->download));
    for (int i = 0; i < self->download_length; i++)
        if (self->downloaded[i] != self->expected[i])
            return gtree_fail(GTREE_MISMATCH, "element %d of a download is %u, not %u", i,
                              self->downloaded[i], self->expected[i]);
    return GTREE_OK;
}

static gtree_status download(program *self, const value *source) {
    GTREE_TRY(collect_download(self));
    self->download_length = source->model.length;
    for (int i = 0; i < source->model.length; i++) self->expected[i] = *element(source->model, i);
    return gtree_download(self->stream, source->tensor, self->downloaded, 4 * (size_t)source->model.length,
                          self->download);
}

/* The value is doubled on the other device, and comes back as a new tensor. */
static gtree_status round_trip(program *self, const value *source, value *target) {
    const vector sum = vector_new(source->model.length, 0, 0);
    const gtree_layout *layout = GTREE_SHAPE(GTREE_U32, sum.length);
    gtree_tensor *there, *back;
    vector_mix(sum, source->model, 1, source->model);
    if (!self->remote &&
        gtree_stream_create(
            self->runtime,
            strcmp(gtree_device_name(gtree_stream_device(self->stream)), "cuda:0") == 0 ? "cuda:1" : "cpu",
            NULL, &self->remote) != GTREE_OK)
        GTREE_TRY(gtree_stream_create(self->runtime, "cpu", NULL, &self->remote));
    GTREE_TRY(gtree_tensor_create(self->remote, layout, NULL, &there));
    GTREE_TRY(gtree_transfer(self->remote, there, self->stream, source->tensor));
    GTREE_TRY(try_mix_into(self->remote, there, gtree_integer(1), there));
    GTREE_TRY(gtree_tensor_create(self->stream, layout, NULL, &back));
    GTREE_TRY(gtree_transfer(self->stream, back, self->remote, there));
    gtree_tensor_release(there);
    assign(target, back, sum);
    return GTREE_OK;
}

static gtree_status perform(program *self, const action *next) {
    for (int i = 0; i < VARIABLES; i++)
        if (!self->values[i].tensor && (i == next->from[0] || next->what == CALL)) GTREE_TRY(renew(self, i));
    value *first = &self->values[next->from[0]], *target = &self->values[next->to[0]];
    gtree_tensor *made;
    switch (next->what) {
    case CALL: return call(self, next);
    case DROP: assign(first, NULL, (vector){0}); return GTREE_OK;
    case KEEP:
        assign(&self->values[VARIABLES + self->next_kept++ % KEPT], gtree_tensor_retain(first->tensor),
               first->model);
        return GTREE_OK;
    case PIN: {
        const gtree_status status = gtree_tensor_address(self->stream, first->tensor, &first->address);
        return status == GTREE_UNSUPPORTED ? GTREE_OK : status;
    }
    case RENEW: return renew(self, next->from[0]);
    case REWRITE: {
        if (!first->model.stride) return GTREE_OK;
        const vector fresh = vector_new(first->model.length, (uint32_t)draw(&self->state, 1000), 5);
        vector_mix(first->model, fresh, 0, fresh);
        GTREE_TRY(before_writing(self));
        return gtree_write(self->stream, first->tensor, fresh.array, 4 * (size_t)fresh.length);
    }
    case TAKE_VIEW:
        GTREE_TRY(view_issue(self->stream, first->tensor, next->number, &made));
        assign(target, made, view_model(first->model, next->number));
        return GTREE_OK;
    case ELSEWHERE: {
        const vector sum = vector_new(first->model.length, 0, 0);
        vector_mix(sum, first->model, 1, first->model);
        GTREE_TRY(order(self, self->stream, self->second));
        GTREE_TRY(try_mix(self->second, first->tensor, gtree_integer(1), first->tensor, &made));
        self->second_is_reading = true;
        assign(&self->values[VARIABLES + self->next_kept++ % KEPT], made, sum);
        return GTREE_OK;
    }
    case SLEEP:
        GTREE_TRY(gtree_stream_sleep(self->stream));
        if (next->number % 2) assign(first, NULL, (vector){0});
        if (next->number % 3 == 1) GTREE_TRY(gtree_stream_sleep(self->stream));
        if (next->number % 3 == 2) GTREE_TRY(gtree_stream_trim(self->stream));
        return gtree_stream_wake(self->stream);
    case DOWNLOAD: return download(self, first);
    case ROUND_TRIP: return round_trip(self, first, target);
    default: return gtree_stream_trim(self->stream);
    }
}

static gtree_status compare_one(program *self, gtree_tensor *tensor, vector model, int index) {
    uint32_t values[LONGEST];
    GTREE_TRY(gtree_read(self->stream, tensor, values, 4 * (size_t)model.length));
    for (int i = 0; i < model.length; i++)
        if (values[i] != *element(model, i))
            return gtree_fail(GTREE_MISMATCH, "element %d of tensor %d is %u, not %u", i, index, values[i],
                              *element(model, i));
    return GTREE_OK;
}

static gtree_status compare_all(program *self) {
    for (int i = 0; i < VARIABLES + KEPT; i++) {
        const value *each = &self->values[i];
        void *address = NULL;
        if (each->tensor) GTREE_TRY(compare_one(self, each->tensor, each->model, i));
        if (each->address) GTREE_TRY(gtree_tensor_address(self->stream, each->tensor, &address));
        if (address != each->address) return gtree_fail(GTREE_MISMATCH, "tensor %d was pinned, and moved", i);
    }
    for (int i = 0; i < ROUTINES; i++)
        if (self->routines[i].outside)
            GTREE_TRY(compare_one(self, self->routines[i].outside, self->routines[i].outside_model, -1 - i));
    return GTREE_OK;
}

static action generate_action(uint64_t *state, style how) {
    static const verb others[] = {DROP,  DROP,    DROP,      KEEP,      KEEP,  KEEP,     PIN,        RENEW,
                                  RENEW, REWRITE, TAKE_VIEW, ELSEWHERE, SLEEP, DOWNLOAD, ROUND_TRIP, TRIM};
    action made = {draw(state, 5) < 3 ? CALL : others[draw(state, sizeof others / sizeof *others)],
                   draw(state, ROUTINES)};
    for (int i = 0; i < MOST_INPUTS; i++) made.from[i] = draw(state, VARIABLES);
    for (int i = 0; i < MOST_OUTPUTS; i++) made.to[i] = draw(state, VARIABLES);
    made.one_time_in = made.what == TRIM    ? 12
                       : made.what == SLEEP ? 4
                       : draw(state, 7)     ? 1
                                            : 2 + draw(state, 6);
    made.is_inline = how == LAZILY || (how == MIXED && draw(state, 2));
    made.parameter_varies = draw(state, 2);
    made.keeps_donated = !draw(state, 4);
    made.number = (uint32_t)draw(state, 1000);
    return made;
}

static gtree_status loop(program *self, style how) {
    action actions[MOST_ACTIONS];
    const int count = 2 + draw(&self->state, MOST_ACTIONS - 1);
    for (int i = 0; i < count; i++) actions[i] = generate_action(&self->state, how);
    const bool marks_steps = draw(&self->state, 3);
    /* Reading flushes and waits, which would hide what deferral and asynchrony get wrong if every program did
     * it at once. */
    const bool compares_at_once = draw(&self->state, 4) < (how == FUNCTIONS ? 3 : 1);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        for (int i = 0; i < count; i++) {
            if (draw(&self->state, actions[i].one_time_in)) continue;
            GTREE_TRY(perform(self, &actions[i]));
            if (compares_at_once) GTREE_TRY(compare_all(self));
        }
        if (marks_steps) GTREE_TRY(gtree_stream_step(self->stream));
        if (!marks_steps || iteration % 3 == 2) GTREE_TRY(compare_all(self));
    }
    return collect_download(self);
}

static gtree_status set_up(program *self, gtree_runtime *runtime, const char *device, style how) {
    uint64_t *state = &self->state;
    gtree_stream_desc desc = {GTREE_SIZED(gtree_stream_desc), how == FUNCTIONS ? 0 : GTREE_STREAM_LAZY};
    if (!draw(state, 8)) desc.max_recordings = 2 + (uint32_t)draw(state, 12);
    if (!draw(state, 16)) desc.max_tapes = 2 + (uint32_t)draw(state, 12);
    if (!draw(state, 12)) desc.max_pool_bytes = 1024 * (1 + (uint64_t)draw(state, 8));
    if (!draw(state, 12)) desc.max_trie_nodes = 1 + (uint32_t)draw(state, 100);
    GTREE_TRY(gtree_stream_create(runtime, device, &desc, &self->stream));
    GTREE_TRY(gtree_stream_create(
        runtime, device, &(gtree_stream_desc){GTREE_SIZED(gtree_stream_desc), (uint32_t)draw(state, 2)},
        &self->second));
    GTREE_TRY(gtree_event_create(gtree_stream_device(self->stream), &self->event));
    GTREE_TRY(gtree_event_create(gtree_stream_device(self->stream), &self->download));
    self->runtime = runtime;
    for (int i = 0; i < VARIABLES; i++) self->lengths[i] = draw_length(state);
    for (routine *each = self->routines; each != self->routines + ROUTINES; each++) {
        routine_generate(each, state);
        const gtree_function_desc function = {GTREE_SIZED(gtree_function_desc),
                                              "random",
                                              routine_body,
                                              each,
                                              (uint32_t)each->inputs,
                                              (uint32_t)each->outputs,
                                              1,
                                              draw(state, 3) ? 0 : 1 + (uint32_t)draw(state, 5),
                                              each->flags};
        GTREE_TRY(gtree_function_create(runtime, &function, &each->function));
    }
    return GTREE_OK;
}

gtree_status program_run(gtree_runtime *runtime, const char *device, uint64_t seed, style how,
                         gtree_statistics *statistics) {
    program self = {seed * 0x2545f4914f6cdd1dU};
    gtree_status status = set_up(&self, runtime, device, how);
    if (status == GTREE_OK) status = loop(&self, how);
    if (status == GTREE_OK) status = gtree_stream_statistics(self.stream, NULL, statistics);
    gtree_stream_destroy(self.stream);
    for (int i = 0; i < VARIABLES + KEPT; i++) gtree_tensor_release(self.values[i].tensor);
    for (int i = 0; i < ROUTINES; i++) {
        gtree_tensor_release(self.routines[i].outside);
        gtree_function_release(self.routines[i].function);
    }
    gtree_stream_destroy(self.second);
    gtree_stream_destroy(self.remote);
    gtree_event_destroy(self.event);
    gtree_event_destroy(self.download);
    arrays_free();
    return status;
}
