#include "profiler/capture/redact.h"
#include "tests/unit/unit.h"

/* `command` is split as by a shell. Redacting the stored line again must not change it. */
static void assert_stored_command(const char *command, const char *expected)
{
    g_auto(GStrv) argv = nullptr;
    assert_true(g_shell_parse_argv(command, nullptr, &argv, nullptr));
    g_autofree char *actual = kw_format_redacted_command(argv), *again = kw_redact_text(actual);
    assert_string_equal(actual, expected);
    assert_string_equal(again, expected);
}

TEST(redacts_options_variables_and_urls)
{
    static const char *const cases[][2] = {
        {"run --api-key=X1 -n 3", "run --api-key=REDACTED -n 3"},
        {"run --hf_token X1 in.txt", "run --hf_token REDACTED in.txt"},
        {"run -password 'X1 X2' --apiKey -X3", "run -password REDACTED --apiKey REDACTED"},
        {"run '--secret=X1 X2;X3' --pass=X4", "run --secret=REDACTED --pass=REDACTED"},
        {"env PGPASSWORD=X1 'DB_PASS=X2 X3' run", "env PGPASSWORD=REDACTED DB_PASS=REDACTED run"},
        {"run '--env=WANDB_API_KEY=X1&X2'", "run --env=WANDB_API_KEY=REDACTED"},
        {"run +wandb.key=X1 a=1,token=X2", "run +wandb.key=REDACTED a=1,token=REDACTED"},
        {"run postgres://user:X1@host/db", "run postgres://REDACTED@host/db"},
        {"run --url=s3://u:X1/X2@X3@host", "run --url=s3://REDACTED@host"},
        {"run https://X1@host/a@v1", "run https://REDACTED@host/a@v1"},
        {"run 'http://h/?token=X1&n=2'", "run 'http://h/?token=REDACTED&n=2'"},
        {"run -H 'Authorization: Bearer X1'", "run -H 'Authorization: REDACTED'"},
        {"run -H 'X-Api-Key: X1'", "run -H 'X-Api-Key: REDACTED'"},
        {"run '{\"api_key\": \"X1\", \"n\": 2}'", "run '{\"api_key\": \"REDACTED\", \"n\": 2}'"},
        {"run --key=\xff\xfe", "run --key=REDACTED"},
    };
    for (size_t i = 0; i < KW_COUNT(cases); i++)
        assert_stored_command(cases[i][0], cases[i][1]);
}

TEST(redacts_inside_shell_scripts)
{
    static const char *const cases[][2] = {
        {"sh -c 'KEY=X1 run -n 3' sh 'a b'", "sh -c 'KEY=REDACTED run -n 3' sh 'a b'"},
        {"sh -c 'run --token X1' sh 'a b'", "sh -c 'run --token REDACTED' sh 'a b'"},
        {"sh -c \"run --token 'X1 X2'; ls\"", "sh -c 'run --token REDACTED; ls'"},
        {"bash -lc 'run --key=\"X1 X2\"&&ls'", "bash -lc 'run --key=REDACTED&&ls'"},
        {"sh -c 'run \"--key=X1 X2\" -n 3'", "sh -c 'run \"--key=REDACTED\" -n 3'"},
        {"python -c 'login(token=\"X1\")'", "python -c 'login(token=REDACTED)'"},
    };
    for (size_t i = 0; i < KW_COUNT(cases); i++)
        assert_stored_command(cases[i][0], cases[i][1]);
}

TEST(keeps_other_arguments)
{
    static const char *const commands[] = {
        "run --max-new-tokens 128 --tokenizer=gpt2 --key-size 256 MAX_TOKENS=5",
        "run --monkey=1 --bypass on --path a -pass 2 --pass=1 token key.txt",
        "run --use-auth-token --batch 8 --no-token in.txt --key",
        "run https://host:8080/a@v1 user@host '' 'a b'",
        "sh -c 'run --max-new-tokens 128 --tokenizer gpt2; echo key: 3'",
    };
    for (size_t i = 0; i < KW_COUNT(commands); i++)
        assert_stored_command(commands[i], commands[i]);
}

TEST(redacts_long_values)
{
    g_autofree char *value = g_strnfill(100000, 'x'),
                    *text = g_strconcat(value, " --token \"", value, "\" end", nullptr),
                    *actual = kw_redact_text(text);
    assert_true(g_str_has_suffix(actual, "x --token REDACTED end"));
}

RUN_TESTS(CASE(redacts_options_variables_and_urls), CASE(redacts_inside_shell_scripts),
          CASE(keeps_other_arguments), CASE(redacts_long_values))
