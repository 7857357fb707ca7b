/* The kernel of SHA-256 (FIPS 180-4), for messages of one block. */
#pragma once

constexpr int HASH_MESSAGE_WORDS = 8;

typedef struct {
    uint32_t *folded; /* the exclusive or of each digest's eight words */
    uint32_t start[8], constants[64], salt[HASH_MESSAGE_WORDS];
} hash_arguments;

KW_INLINE uint32_t hash_get_message_word(const hash_arguments *a, size_t message, size_t word)
{
    return a->salt[word] * ((uint32_t)message + 1);
}

KW_INLINE uint32_t hash_rotate_right(uint32_t word, int bit_count)
{
    return word >> bit_count | word << (32 - bit_count);
}

KW_KERNEL(sha256, hash_arguments)
{
    uint32_t w[16], s[8];
    KW_UNROLL(16)
    for (size_t t = 0; t < 16; t++)
        w[t] = t < HASH_MESSAGE_WORDS    ? hash_get_message_word(a, x, t)
               : t == HASH_MESSAGE_WORDS ? 0x80000000u
               : t == 15                 ? 32 * HASH_MESSAGE_WORDS
                                         : 0;
    KW_UNROLL(8)
    for (size_t i = 0; i < 8; i++)
        s[i] = a->start[i];
    KW_UNROLL(64)
    for (size_t t = 0; t < 64; t++) {
        const uint32_t old = w[(t + 1) % 16], recent = w[(t + 14) % 16];
        if (t >= 16)
            w[t % 16] +=
                (hash_rotate_right(old, 7) ^ hash_rotate_right(old, 18) ^ old >> 3) +
                w[(t + 9) % 16] +
                (hash_rotate_right(recent, 17) ^ hash_rotate_right(recent, 19) ^ recent >> 10);
        const uint32_t first = s[7] +
                               (hash_rotate_right(s[4], 6) ^ hash_rotate_right(s[4], 11) ^
                                hash_rotate_right(s[4], 25)) +
                               ((s[4] & s[5]) ^ (~s[4] & s[6])) + a->constants[t] + w[t % 16];
        const uint32_t second = (hash_rotate_right(s[0], 2) ^ hash_rotate_right(s[0], 13) ^
                                 hash_rotate_right(s[0], 22)) +
                                ((s[0] & s[1]) ^ (s[0] & s[2]) ^ (s[1] & s[2]));
        KW_UNROLL(7)
        for (size_t i = 7; i > 0; i--)
            s[i] = s[i - 1];
        s[4] += first;
        s[0] = first + second;
    }
    uint32_t folded = 0;
    KW_UNROLL(8)
    for (size_t i = 0; i < 8; i++)
        folded ^= s[i] + a->start[i];
    a->folded[x] = folded;
}
