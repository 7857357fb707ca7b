#include "common/kernel_name.h"

#include "common/base.h"

constexpr int MIN_HEAD_BYTES = 16; /* of a name's start, before its distinguishing words */
constexpr int MAX_WORD_BYTES = 14; /* on each side of the first differing byte */
constexpr int MAX_WORDS = 8;

static const char ellipsis[] = "...";

/* A name whose short form equals that of others. */
typedef struct {
    const char *name;
    char *text;       /* the simplified name, a newline, and the full name */
    GString *words;   /* the parts of `text` that distinguish it */
    size_t words_end; /* the offset in `text` at which they end */
} ambiguous_name;

static char *simplify_name(const char *name)
{
    static const char *const rules[][2] = {
        {"^(void|std::enable_if<.*>::type) ", ""},
        {"\\(anonymous namespace\\)::", ""},
        {"(\\((?:[^()]++|(?1))*+\\))( const)?", ""}, /* parameters and casts */
        {"::(\\{lambda#\\d+\\}|operator\\b)", ""},
        {"\\w+::", ""},
        {"(?<=<)((\\d+u?l*|true|false), )+(?=[A-Za-z_]{5})",
         ""}, /* leading size arguments of a template */
        {" (?=>)", ""},
    };
    static gsize patterns[KW_COUNT(rules)]; /* GRegex: compiling takes longer than matching */
    g_autofree char *text = g_utf8_make_valid(name, -1);
    for (size_t i = 0; i < KW_COUNT(rules); i++) {
        if (g_once_init_enter(&patterns[i]))
            g_once_init_leave(&patterns[i], (gsize)g_regex_new(rules[i][0], 0, 0, nullptr));
        char *next = g_regex_replace_literal(GSIZE_TO_POINTER(patterns[i]), text, -1, 0,
                                             rules[i][1], 0, nullptr);
        if (next && *next) {
            g_free(text);
            text = next;
        } else {
            g_free(next);
        }
    }
    return g_steal_pointer(&text);
}

/* Modifies and returns `text`, which is valid UTF-8. */
static char *truncate_name(char *text, int max_length)
{
    if (g_utf8_strlen(text, -1) > max_length)
        memcpy(g_utf8_offset_to_pointer(text, max_length - (int)strlen(ellipsis)), ellipsis,
               sizeof ellipsis);
    return text;
}

char *kw_shorten_kernel_name(const char *name)
{
    return truncate_name(simplify_name(name), KW_SHORT_NAME_LENGTH);
}

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || (unsigned char)byte >= 0x80;
}

/* Appends the word that contains the byte at `offset`, or else that byte. */
static void append_word(ambiguous_name *name, size_t offset)
{
    const char *text = name->text;
    size_t start = offset, end = offset + (text[offset] && text[offset] != '\n');
    while (start > name->words_end && offset - start < MAX_WORD_BYTES &&
           is_word_byte(text[start - 1]))
        start--;
    while (end - offset < MAX_WORD_BYTES && is_word_byte(text[end]))
        end++;
    if (name->words->len && start - name->words_end <= strlen(ellipsis) &&
        !memchr(text + name->words_end, '\n', start - name->words_end))
        start = name->words_end;
    else if (start < end)
        g_string_append(name->words, ellipsis);
    g_string_append_len(name->words, text + start, (gssize)(end - start));
    name->words_end = MAX(end, offset + (text[offset] != '\0'));
}

/* Adds a word to each name at its first difference from a neighbour. `names` is sorted by text, and
 * the names between two boundaries are those that no word distinguishes yet. */
static void add_distinguishing_words(ambiguous_name *names, size_t count, bool *is_boundary)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !is_boundary[end];)
            end++;
        const char *a = names[first].text, *b = names[end - 1].text;
        size_t offset = 0;
        while (a[offset] && a[offset] == b[offset])
            offset++;
        for (size_t i = first; a[offset] != b[offset] && i < end; i++) {
            append_word(&names[i], offset);
            is_boundary[i] |=
                i > first && (names[i].words_end != names[i - 1].words_end ||
                              strncmp(names[i].text, names[i - 1].text, names[i].words_end) != 0);
        }
    }
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(((const ambiguous_name *)left)->text, ((const ambiguous_name *)right)->text);
}

static char *format_distinct_name(const ambiguous_name *name)
{
    g_autofree char *words = g_utf8_make_valid(name->words->str, -1),
                    *head = g_strndup(name->text, strcspn(name->text, "\n"));
    const int head_length =
        MAX(MIN_HEAD_BYTES, KW_SHORT_NAME_LENGTH - (int)g_utf8_strlen(words, -1));
    if (*words && g_utf8_strlen(head, -1) > head_length)
        *g_utf8_offset_to_pointer(head, head_length) = '\0';
    return truncate_name(g_strconcat(head, words, nullptr), KW_SHORT_NAME_LENGTH);
}

/* Replaces the entries of `group`, whose names have equal short forms, in `short_names`. */
static void distinguish_names(const GPtrArray *group, GHashTable *short_names)
{
    g_autofree ambiguous_name *names = g_new(ambiguous_name, group->len);
    for (guint i = 0; i < group->len; i++) {
        g_autofree char *simplified = simplify_name(group->pdata[i]);
        names[i] = (ambiguous_name){.name = group->pdata[i],
                                    .text = g_strconcat(simplified, "\n", group->pdata[i], nullptr),
                                    .words = g_string_new("")};
    }
    qsort(names, group->len, sizeof *names, compare_texts);
    g_autofree bool *is_boundary = g_new0(bool, group->len);
    for (int word = 0; word < MAX_WORDS; word++)
        add_distinguishing_words(names, group->len, is_boundary);
    for (guint i = 0; i < group->len; i++) {
        g_hash_table_insert(short_names, g_strdup(names[i].name), format_distinct_name(&names[i]));
        g_free(names[i].text);
        g_string_free(names[i].words, TRUE);
    }
}

/* Appends a number to each short name that an earlier one of `names` has too. */
static void number_duplicates(const GPtrArray *names, GHashTable *short_names)
{
    g_autoptr(GHashTable) use_counts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *base = g_strdup(g_hash_table_lookup(short_names, names->pdata[i]));
        guint use_count = GPOINTER_TO_UINT(g_hash_table_lookup(use_counts, base));
        char *unique = g_strdup(base);
        while (g_hash_table_contains(use_counts, unique)) {
            g_autofree char *suffix = g_strdup_printf(" #%u", ++use_count),
                            *head = truncate_name(g_strdup(base),
                                                  KW_SHORT_NAME_LENGTH - (int)strlen(suffix));
            g_free(unique);
            unique = g_strconcat(head, suffix, nullptr);
        }
        g_hash_table_insert(use_counts, g_strdup(unique), GUINT_TO_POINTER(1));
        g_hash_table_insert(use_counts, g_steal_pointer(&base),
                            GUINT_TO_POINTER(MAX(use_count, 1)));
        g_hash_table_insert(short_names, g_strdup(names->pdata[i]), unique);
    }
}

GHashTable *kw_shorten_kernel_names(const GPtrArray *names)
{
    GHashTable *short_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) unique_names = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++) {
        char *name = names->pdata[i];
        if (!name || g_hash_table_contains(short_names, name))
            continue;
        char *short_name = kw_shorten_kernel_name(name);
        g_hash_table_insert(short_names, g_strdup(name), short_name);
        if (!g_hash_table_contains(groups, short_name))
            g_hash_table_insert(groups, g_strdup(short_name), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, short_name), name);
        g_ptr_array_add(unique_names, name);
    }
    GHashTableIter iterator;
    void *group;
    for (g_hash_table_iter_init(&iterator, groups);
         g_hash_table_iter_next(&iterator, nullptr, &group);)
        if (((GPtrArray *)group)->len > 1)
            distinguish_names(group, short_names);
    number_duplicates(unique_names, short_names);
    return short_names;
}
