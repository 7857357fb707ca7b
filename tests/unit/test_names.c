#include "common/kernel_name.h"
#include "models/power/terms.h"
#include "tests/unit/unit.h"

static void assert_short_name(char *(*change)(const char *), const char *given,
                              const char *expected)
{
    g_autofree char *found = change(given);
    assert_string_equal(found, expected);
}

TEST(short_names_keep_what_the_kernel_does)
{
    assert_short_name(kw_shorten_kernel_name, "add(float*, int)", "add");
    assert_short_name(
        kw_shorten_kernel_name,
        "void at::native::(anonymous namespace)::max_pool<c10::Half, int>(int, c10::Half const*)",
        "max_pool<Half, int>");
    assert_short_name(kw_shorten_kernel_name,
                      "void n::each<4, n::clamp(n::Iter&)::{lambda()#1}::operator()() "
                      "const::{lambda(float)#1}>(int)",
                      "each<clamp>");
    assert_short_name(kw_shorten_kernel_name, "void tile<16, 32>()", "tile<16, 32>");
    assert_short_name(kw_shorten_kernel_name, "copy host to device", "copy host to device");
    assert_short_name(kw_shorten_kernel_name, "(odd)", "(odd)");
}

TEST(short_names_are_cut_between_characters)
{
    g_autoptr(GString) name = g_string_new("");
    for (int i = 0; i < 200; i++)
        g_string_append(name, "\xc3\xa9");
    g_autofree char *found = kw_shorten_kernel_name(name->str);
    assert_true(g_utf8_validate(found, -1, nullptr) && g_str_has_suffix(found, "..."));
    assert_int_equal(g_utf8_strlen(found, -1), KW_SHORT_NAME_LENGTH);
}

static GHashTable *shorten_names(const char *const *names, size_t count)
{
    g_autoptr(GPtrArray) array = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(array, (char *)names[i]);
    return kw_shorten_kernel_names(array);
}

#define GEMM "sm90_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_"

TEST(colliding_short_names_show_the_words_that_differ)
{
    const char *const names[] = {GEMM "tile128x64_split_k_on",
                                 GEMM "tile128x64_split_k_off",
                                 GEMM "tile256x64_split_k_on",
                                 "void fill<4, Float>(int)",
                                 "void fill<8, Float>(int)",
                                 "add(int)",
                                 "add(int)",
                                 nullptr};
    g_autoptr(GHashTable) short_names = shorten_names(names, KW_COUNT(names));
    assert_int_equal(g_hash_table_size(short_names), 6);
    const char *const suffixes[] = {"...tile128x64...on", "...tile128x64...off", "...tile256x64",
                                    "fill<Float>...4",    "fill<Float>...8",     "add"};
    for (size_t i = 0; i < KW_COUNT(suffixes); i++)
        assert_true(g_str_has_suffix(g_hash_table_lookup(short_names, names[i]), suffixes[i]));
    assert_true(g_str_has_prefix(g_hash_table_lookup(short_names, names[0]), "sm90_xmma_fprop"));
}

/* The names differ in up to 12 distant words, which do not all fit. */
TEST(short_names_are_distinct_and_bounded)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned variant = 0; variant < 4096; variant += 3) {
        GString *name = g_string_new(GEMM);
        for (unsigned word = 0; word < variant % 13; word++)
            g_string_append_printf(name,
                                   "gr\xc3\xb6\xc3\x9f"
                                   "e%s_stage_",
                                   variant >> word & 1 ? "\xc3\xa9" : "\xc3\xa8");
        g_ptr_array_add(names, g_string_free(name, FALSE));
    }
    g_autoptr(GHashTable) short_names = kw_shorten_kernel_names(names),
                          distinct = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < names->len; i++) {
        char *short_name = g_hash_table_lookup(short_names, names->pdata[i]);
        assert_true(g_utf8_validate(short_name, -1, nullptr));
        assert_true(g_utf8_strlen(short_name, -1) <= KW_SHORT_NAME_LENGTH);
        g_hash_table_add(distinct, short_name);
    }
    assert_int_equal(g_hash_table_size(distinct), g_hash_table_size(short_names));
}

TEST(counter_keys_drop_only_what_varies_between_chips)
{
    assert_short_name(kw_normalize_counter_name,
                      "TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime.sum",
                      "sm__inst_executed_pipe_fma");
    assert_short_name(kw_normalize_counter_name, "DRAM__BYTES_READ.SUM", "dram__bytes_read");
    assert_short_name(kw_normalize_counter_name, "sm__inst_executed.avg", "sm__inst_executed.avg");
    assert_short_name(kw_normalize_counter_name, "dram__bytes_read.sum.per_second",
                      "dram__bytes_read.sum.per_second");
}

RUN_TESTS(CASE(short_names_keep_what_the_kernel_does), CASE(short_names_are_cut_between_characters),
          CASE(colliding_short_names_show_the_words_that_differ),
          CASE(short_names_are_distinct_and_bounded),
          CASE(counter_keys_drop_only_what_varies_between_chips))
