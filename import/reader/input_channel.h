/* A GIOChannel that reads a file or a pipe, and adds two things that GLib's own channels lack: it
 * can seek to offset 0 of a pipe, and it bounds the memory of g_io_channel_read_line_string. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct {
    GIOChannel base;
    FILE *file;
    size_t offset;         /* the number of bytes delivered since the start of the file */
    size_t max_offset;     /* past it, a read fails with G_IO_CHANNEL_ERROR_FBIG */
    GString *head;         /* all bytes read from `file`; NULL once they exceed max_head_bytes */
    size_t max_head_bytes; /* seeking fails once `head` is NULL */
} kw_input_channel;

/* Takes ownership of `file`. Free the result with g_io_channel_unref(&channel->base). */
kw_input_channel *kw_input_channel_new(FILE *file);
