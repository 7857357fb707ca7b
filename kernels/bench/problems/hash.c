/* SHA-256 of many 32-byte messages, verified against GLib's implementation. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/hash.h"

#include <glib.h>

static hash_arguments arguments;

static uint32_t find_next_prime(uint32_t after)
{
    uint32_t candidate = after + 1;
    for (uint32_t divisor = 2; divisor * divisor <= candidate; divisor++) {
        if (candidate % divisor == 0) {
            candidate++;
            divisor = 1;
        }
    }
    return candidate;
}

static uint32_t get_fraction_bits(double value)
{
    return (uint32_t)ldexp(value - floor(value), 32);
}

static void prepare_hash(kw_job *job)
{
    arguments.folded = kw_allocate_output(job, job->size * sizeof(uint32_t));
    for (uint32_t i = 0, prime = 2; i < 64; i++, prime = find_next_prime(prime)) {
        arguments.constants[i] = get_fraction_bits(cbrt(prime));
        if (i < 8)
            arguments.start[i] = get_fraction_bits(sqrt(prime));
    }
    for (size_t i = 0; i < HASH_MESSAGE_WORDS; i++)
        arguments.salt[i] = (uint32_t)kw_draw_bits(1, i) | 1;
    job->work = (double)job->size / KW_GIGA;
}

static void run_hash(kw_job *job)
{
    sha256(job->device, KW_GRID_1D(job->size), &arguments);
}

static uint32_t compute_reference_digest(size_t message)
{
    uint32_t words[HASH_MESSAGE_WORDS], digest[8], folded = 0;
    for (size_t i = 0; i < HASH_MESSAGE_WORDS; i++)
        words[i] = g_htonl(hash_get_message_word(&arguments, message, i));
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)words, sizeof words);
    g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){sizeof digest});
    for (size_t i = 0; i < 8; i++)
        folded ^= digest[i];
    return g_ntohl(folded);
}

static double verify_hash(const kw_job *job, const void *output)
{
    bool is_correct = true;
    for (size_t s = 0; s < KW_SAMPLE_COUNT; s++) {
        const size_t message = kw_pick_sample_index(s, job->size);
        is_correct &= ((const uint32_t *)output)[message] == compute_reference_digest(message);
    }
    return kw_match_to_error(is_correct);
}

const kw_benchmark kw_bench_hash = {
    .prepare = prepare_hash, .run = run_hash, .verify = verify_hash};
