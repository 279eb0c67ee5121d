/* The command's CSV reader: the forms that give the same table, and the errors for the rest. */
#include "check.h"
#include "plan/lifetimes.h"

#include <string.h>

#define HEADER "id,lower,upper,size\n"

static void assert_reads(const char *bytes, size_t size) {
    lifetimes table;
    if (lifetimes_read(bytes, size, 1, &table) != GTREE_OK)
        fail_msg("%s in:\n%s", gtree_error_message(), bytes);
    assert_int_equal(table.count, 2);
    assert_string_equal(table.ids[0], "a");
    assert_string_equal(table.ids[1], "é");
    assert_memory_equal(table.lower, ((int64_t[]){-1, 2}), 2 * sizeof(int64_t));
    assert_memory_equal(table.upper, ((int64_t[]){3, 4}), 2 * sizeof(int64_t));
    assert_memory_equal(table.sizes, ((uint64_t[]){1024, 1048576}), 2 * sizeof(uint64_t));
    lifetimes_free(&table);
}

static void spreadsheet_forms_give_the_same_table(void **state) {
    (void)state;
    static const char *const files[] = {
        HEADER "a,-1,3,1024\né,2,4,1048576",
        "\xef\xbb\xbfid,lower,upper,size\r\na,-1,3,1024\r\né,2,4,1048576\r\n",
        "id,lower,upper,size\ra,-1,3,1024\r\xe9,2,4,1048576\r",
        "\"id\",\"lower\",\"upper\",\"size\"\n\"a\",\"-1\",\"3\",\"1,024\"\né,2,4,\"1,048,576.00\"\n",
        "sep=;\nid;lower;upper;size\na;-1,0;3;1 024\né;2;4;1.048.576\n",
        "\tid\tlower\tupper\tsize\n0\ta\t-1\t3\t1024.0\n\té\t+2\t4\t1048576\n",
        " Size , note, UPPER ,Id,Lower\n1024,\"x,\n\"\"y\",3, a ,-1\n1048576,,4,é,2\n",
        "Buffers; the 7\" model, by size\n\n" HEADER "\n,,,\na,-1,3,1024,,\n" HEADER "é,2,4,1048576\n \n",
        HEADER "a,-1E+00,3.00e0,1.024E+03\né,2,4,1.048576e6\n",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) assert_reads(files[i], strlen(files[i]));
    static const uint_least16_t wide[] = u"\ufeff" HEADER "a,-1,3,1024\né,2,4,1048576\n";
    assert_reads((const char *)wide, sizeof wide - sizeof *wide);
}

static void assert_refuses(const char *bytes, size_t size, uint64_t alignment, const char *words) {
    lifetimes table;
    assert_int_not_equal(lifetimes_read(bytes, size, alignment, &table), GTREE_OK);
    if (!strstr(gtree_error_message(), words)) fail_msg("'%s' lacks '%s'", gtree_error_message(), words);
    lifetimes_free(&table);
}

static void errors_name_the_line_and_the_value(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {HEADER "a,0,1,-5\n", "line 2: size '-5' is negative"},
        {"title\r\n\r\n" HEADER "\"a\nb\",0,1,1\n\"c\nd\",7,3,1", "line 6: the lifetime ends (upper 3)"},
        {HEADER "a,0,1,18446744073709551615\nb,0,1,1\n", "line 3: with size 1, the sum"},
        {HEADER "a,0,1,18446744073709551616\n", "line 2: size '18446744073709551616' does not fit"},
        {HEADER "a,0,9223372036854775808,1\n", "line 2: upper '9223372036854775808' does not fit"},
        {HEADER "a,0,1,1.5\n", "line 2: size '1.5' is not a whole"},
        {HEADER "a,0,1,1.25e1\n", "line 2: size '1.25e1' is not a whole"},
        {HEADER "a,0,1,4 KiB\n", "line 2: size '4 KiB' is not a whole"},
        {HEADER "a,0,1,1.05E+06\n", "line 2: size '1.05E+06' may have been rounded"},
        {HEADER "a,0,1,4.000\n", "line 2: size '4.000' could have a decimal mark"},
        {"id;lower;upper;size\na;0;1;4,096\n", "line 2: size '4,096' could have a decimal mark"},
        {HEADER "a,0,1,4,096\n", "line 2: 5 fields"},
        {HEADER "a,0,1\n", "line 2: size is missing"},
        {HEADER "a,0,1,2\nb,1,2,3\nTotal,1,3,5\n", "line 4: 'Total' is the sum"},
        {"id,lower,upper,size,note\na,0,1,2,\"open\nb,0,1,2,\n", "line 2: a quote is unmatched"},
        {"id,lower,upper,size,Size\n", "line 1: two columns are named 'size'"},
        {"title\nid;lower;size\n", "line 2: the header has no column 'upper'"},
        {"", "no header row"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refuses(cases[i][0], strlen(cases[i][0]), 1, cases[i][1]);
    assert_refuses(cases[2][0], strlen(cases[2][0]), 2, "line 2: with size 18446744073709551615");
    assert_refuses("PK\3\4\0\0", 6, 1, "not a text file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spreadsheet_forms_give_the_same_table),
        cmocka_unit_test(errors_name_the_line_and_the_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
