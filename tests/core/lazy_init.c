/* Nothing is loaded or opened before its first use. The backend here counts what is asked of it. */
#include "scenario.h"

#include <graphtree/plugin.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int lists, opens[2], closes;
static bool driver_is_missing;

static gtree_status list(uint32_t *count) {
    lists++;
    *count = 2;
    return driver_is_missing ? gtree_fail(GTREE_UNAVAILABLE, "the driver is not installed") : GTREE_OK;
}

static gtree_status open_device(uint32_t index, uint32_t flags, void **handle) {
    (void)flags;
    usleep(20000); /* Long enough for the other threads to arrive. */
    opens[index]++;
    *handle = NULL;
    return GTREE_OK;
}

static void close_device(void *handle) {
    (void)handle;
    closes++;
}

/* The rest of its slots are the meta backend's. */
static gtree_backend counted;

static const gtree_plugin *entry(const gtree_host *host) {
    (void)host;
    static const gtree_backend *const backends[] = {&counted, NULL};
    static const gtree_plugin plugin = {GTREE_PLUGIN_HEAD, backends};
    return &plugin;
}

static int set_up(void **state) {
    (void)state;
    lists = opens[0] = opens[1] = closes = 0;
    driver_is_missing = false;
    OK(gtree_runtime_create(NULL, &runtime));
    const gtree_backend *meta;
    OK(gtree_runtime_find_backend(runtime, "meta", &meta));
    counted = *meta;
    counted.name = "counted";
    counted.flags = 0;
    counted.list = list;
    counted.open = open_device;
    counted.close = close_device;
    OK(gtree_runtime_add_plugin(runtime, entry));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    gtree_runtime_release(runtime);
    assert_int_equal(closes, opens[0] + opens[1]);
    return 0;
}

static gtree_status use(const char *name) {
    gtree_stream *opened;
    gtree_tensor *made = NULL;
    GTREE_TRY(gtree_stream_create(runtime, name, NULL, &opened));
    const gtree_status status = gtree_tensor_create(opened, GTREE_SHAPE(GTREE_U32, 1), &(uint32_t){1}, &made);
    gtree_tensor_release(made);
    gtree_stream_destroy(opened);
    return status;
}

static int is_plugin_or_driver(struct dl_phdr_info *library, size_t size, void *user) {
    (void)size, (void)user;
    const char *const signs[] = {"lib/graphtree/", "libcuda", "libOpenCL", "libze_"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(library->dlpi_name, signs[i])) return 1;
    return 0;
}

static void using_the_cpu_opens_nothing_else(void **state) {
    (void)state;
    OK(use("cpu"));
    assert_int_equal(dl_iterate_phdr(is_plugin_or_driver, NULL), 0);
    assert_int_equal(lists, 0);
}

static void assert_child_exits_with_0(bool (*work)(gtree_stream *inherited), gtree_stream *inherited) {
    const pid_t child = fork();
    if (!child) _exit(!work(inherited));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool all_works(gtree_stream *inherited) {
    (void)inherited;
    return use("counted:0") == GTREE_OK && use("cpu") == GTREE_OK;
}

static bool only_the_cpu_works(gtree_stream *inherited) {
    const bool refused = gtree_stream_synchronize(inherited) == GTREE_DEVICE_LOST &&
                         strstr(gtree_error_message(), "before this process forked");
    gtree_stream_destroy(inherited);
    const bool others_refused =
                   use("counted:0") == GTREE_DEVICE_LOST && use("counted:1") == GTREE_DEVICE_LOST,
               cpu_works = use("cpu") == GTREE_OK;
    gtree_runtime_release(runtime);
    return refused && others_refused && cpu_works && closes == 0;
}

static void a_fork_is_harmless_before_and_refused_after(void **state) {
    (void)state;
    assert_child_exits_with_0(all_works, NULL);
    gtree_stream *opened;
    OK(gtree_stream_create(runtime, "counted:0", NULL, &opened));
    OK(use("cpu"));
    assert_child_exits_with_0(only_the_cpu_works, opened);
    OK(gtree_stream_synchronize(opened));
    gtree_stream_destroy(opened);
}

static void note_device(void *user, const gtree_device_info *info) {
    char *seen = user;
    if (strncmp(info->name, "counted", 7) == 0)
        snprintf(seen + strlen(seen), 100, "%.10s %d %.40s;", info->name, info->is_open, info->problem);
}

static void assert_listed(const char *expected) {
    char seen[400] = "";
    OK(gtree_runtime_list_devices(runtime, note_device, seen));
    assert_string_equal(seen, expected);
}

static void listing_opens_no_device_and_using_one_opens_only_that(void **state) {
    (void)state;
    assert_listed("counted:0 0 ;counted:1 0 ;");
    assert_int_equal(opens[0] + opens[1], 0);
    OK(use("counted:1"));
    assert_listed("counted:0 0 ;counted:1 1 ;");
    assert_int_equal(opens[0], 0);
    assert_int_equal(lists, 1);
    FAILS(GTREE_NOT_FOUND, "the last one is counted:1", use("counted:2"));
}

static void *use_from_thread(void *status) {
    *(gtree_status *)status = use("counted");
    return NULL;
}

static void sixteen_threads_share_one_initialization(void **state) {
    (void)state;
    pthread_t threads[16];
    gtree_status statuses[16];
    for (int i = 0; i < 16; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_from_thread, &statuses[i]), 0);
    for (int i = 0; i < 16; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 16; i++) assert_int_equal(statuses[i], GTREE_OK);
    assert_int_equal(lists, 1);
    assert_int_equal(opens[0], 1);
}

static char order[16];
static bool b_fails;

static gtree_status queued(void *user, gtree_device *opened) {
    const char name = *(const char *)user;
    if (name == 'b' && b_fails) return gtree_fail(GTREE_HOST_ERROR, "b is not ready");
    order[strlen(order)] = name;
    if (name == 'a') GTREE_TRY(gtree_device_when_open(opened, queued, "d"));
    return use(gtree_device_name(opened));
}

static void queued_calls_run_once_in_order_across_failures(void **state) {
    (void)state;
    gtree_device *named;
    OK(gtree_device_get(runtime, "counted:0", &named));
    for (const char *name = "abc"; *name; name++) OK(gtree_device_when_open(named, queued, (void *)name));
    driver_is_missing = b_fails = true;
    FAILS(GTREE_UNAVAILABLE, "the driver is not installed", use("counted"));
    assert_listed("counted 0 the driver is not installed;");
    OK(use("cpu"));
    driver_is_missing = false;
    FAILS(GTREE_HOST_ERROR, "b is not ready", use("counted"));
    assert_string_equal(order, "a");
    b_fails = false;
    OK(use("counted"));
    OK(gtree_device_when_open(named, queued, "e"));
    assert_string_equal(order, "abcde");
    assert_int_equal(opens[0], 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    /* The first two need a process in which nothing has been started. */
    const struct CMUnitTest tests[] = {
        TEST(using_the_cpu_opens_nothing_else), TEST(a_fork_is_harmless_before_and_refused_after),
        TEST(listing_opens_no_device_and_using_one_opens_only_that),
        TEST(sixteen_threads_share_one_initialization), TEST(queued_calls_run_once_in_order_across_failures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
