/* A libFuzzer harness for captures, from their bytes to the database's rows. */
#include "import/recording.h"
#include "profiler/capture/format.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    size_t offset, bytes; /* including the header */
} record_location;

/* Selects a record type uniformly, and then a record of that type uniformly. */
static record_location select_record(const uint8_t *data, size_t size, GRand *random)
{
    record_location by_type[32] = {{}}, selected = {};
    int record_counts[KW_COUNT(by_type)] = {}, types = 0;
    kw_record_header header;
    for (size_t offset = 0; offset + sizeof header <= size;
         offset += sizeof header + header.bytes) {
        memcpy(&header, data + offset, sizeof header);
        const size_t type = header.type % KW_COUNT(by_type), bytes = sizeof header + header.bytes;
        if (bytes <= size - offset && !g_rand_int_range(random, 0, ++record_counts[type]))
            by_type[type] = (record_location){offset, bytes};
    }
    for (size_t type = 0; type < KW_COUNT(by_type); type++)
        if (record_counts[type] && !g_rand_int_range(random, 0, ++types))
            selected = by_type[type];
    return selected;
}

/* Adds or subtracts a power of two, or writes a boundary value of an integer, float or double. */
static void mutate_number(uint8_t *bytes, GRand *random)
{
    static const uint64_t boundary_values[] = {
        0,          1,          UINT32_MAX,    INT32_MAX, 0x7f7fffff,
        0x7fc00000, UINT64_MAX, INT64_MAX / 2, INT64_MAX, 0x7fefffffffffffff};
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    const uint64_t step = UINT64_C(1) << g_rand_int_range(random, 0, 62);
    number = g_rand_boolean(random)
                 ? boundary_values[g_rand_int(random) % KW_COUNT(boundary_values)]
             : g_rand_boolean(random) ? number + step
                                      : number - step;
    memcpy(bytes, &number, g_rand_boolean(random) ? sizeof number : sizeof(uint32_t));
}

/* Most byte mutations only break the record framing, so these mutations preserve it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    const record_location record = select_record(data, size, random);
    uint8_t *start = data + record.offset;
    const int choice = g_rand_int_range(random, 0, 10);
    if (choice == 0 && record.bytes) {
        memmove(start, start + record.bytes, size - record.offset - record.bytes);
        return size - record.bytes;
    }
    if (choice == 1 && size + record.bytes <= max_size) {
        memmove(start + record.bytes, start, size - record.offset);
        return size + record.bytes;
    }
    if (choice < 4 || record.bytes < 16)
        return LLVMFuzzerMutate(data, size, max_size);
    mutate_number(start + 8 + 4 * (g_rand_int(random) % ((record.bytes - 12) / 4)), random);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    kw_db *db = begin_transaction();
    kw_store_recording(db, write_input_file(data, size), &(kw_stored_run){}, &(kw_error){});
    return roll_back_transaction(db);
}
