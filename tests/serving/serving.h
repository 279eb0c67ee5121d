/* The scenarios of this folder, which share one program. */
#ifndef TESTS_SERVING_H
#define TESTS_SERVING_H

#include "../capture/host.h"
#include "../drivers/cuda/simulated_cuda.h"
#include "driver.h"

#define SERVING_SCENARIOS(X)                                 \
    X(sleep_gives_the_pool_back_and_the_first_call_replays)  \
    X(a_frozen_chain_follows_the_pool_to_new_addresses)      \
    X(a_lazy_loop_keeps_its_state_through_sleep)             \
    X(a_captured_function_replays_after_sleep)               \
    X(a_sleeping_stream_refuses_work_and_loses_nothing)      \
    X(a_pinned_result_stays_during_sleep)                    \
    X(sleeping_again_frees_what_was_pinned)                  \
    X(a_wake_without_memory_can_be_tried_again)              \
    X(a_trim_makes_room_for_a_wake_that_has_failed)          \
    X(a_trim_during_sleep_forgets_what_nothing_needs)        \
    X(a_call_without_a_recording_can_be_declined)            \
    X(results_outlive_a_stream_that_is_destroyed_asleep)     \
    X(each_reason_has_its_code_and_count)                    \
    X(a_device_sums_its_streams_and_keeps_its_peak)          \
    X(statistics_are_read_from_other_threads)                \
    X(a_profiler_sees_each_call_by_name)                     \
    X(a_download_does_not_wait)                              \
    X(an_event_carries_several_downloads)                    \
    X(a_download_is_collected_by_other_threads)              \
    X(one_function_runs_on_each_device)                      \
    X(a_transfer_is_ordered_with_both_streams)               \
    X(a_transfer_takes_any_layouts)                          \
    X(weights_can_be_copied_from_a_sleeping_stream)          \
    X(peers_copy_without_the_host)                           \
    X(a_tensor_on_the_wrong_device_is_refused_and_kept)      \
    X(a_collective_runs_once_for_each_call)                  \
    X(a_collective_section_runs_once_for_each_call)          \
    X(a_prepared_collective_is_never_captured_again)         \
    X(a_prepared_collective_section_is_never_captured_again) \
    X(a_collective_that_would_be_patched_is_refused)

#define DECLARE_SCENARIO(name) void name(void);
SERVING_SCENARIOS(DECLARE_SCENARIO)

/* Whether the device is one of the simulated CUDA driver's, whose controls can then be used. */
bool is_simulated(void);
#define SIMULATED(name) DRIVER_FUNCTION(simcuda_##name)

/* Prepares a call of one input and one output in either way, and drops the output. */
gtree_status prepare_with(gtree_status (*how)(gtree_stream *, const gtree_call_desc *),
                          gtree_function *function, gtree_tensor *input);

#endif
