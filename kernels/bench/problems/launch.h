/* A minimal kernel, which stores a sequence number to prove that it ran. */
#pragma once

typedef struct {
    uint64_t *last_sequence_number, sequence_number;
} launch_arguments;

KW_KERNEL(note_launch, launch_arguments)
{
    if (x == 0)
        *a->last_sequence_number = a->sequence_number;
}
