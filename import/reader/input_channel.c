#include "import/reader/input_channel.h"

#include <errno.h>
#include <stdint.h>

static void discard_head(kw_input_channel *channel)
{
    if (channel->head)
        g_string_free(g_steal_pointer(&channel->head), TRUE);
}

static GIOStatus on_read(GIOChannel *base, char *buffer, gsize size, gsize *bytes_read,
                         GError **error)
{
    kw_input_channel *channel = (kw_input_channel *)base;
    GString *head = channel->head;
    if (head && channel->offset < head->len) {
        *bytes_read = MIN(size, head->len - channel->offset);
        memcpy(buffer, head->str + channel->offset, *bytes_read);
    } else {
        *bytes_read = feof(channel->file) ? 0 : fread(buffer, 1, size, channel->file);
        if (head && head->len + *bytes_read <= channel->max_head_bytes)
            g_string_append_len(head, buffer, (gssize)*bytes_read);
        else
            discard_head(channel);
    }
    const int error_number = ferror(channel->file) ? errno : 0;
    channel->offset += *bytes_read;
    if (!error_number && channel->offset <= channel->max_offset)
        return *bytes_read ? G_IO_STATUS_NORMAL : G_IO_STATUS_EOF;
    *bytes_read = 0;
    g_set_error_literal(error, G_IO_CHANNEL_ERROR,
                        error_number ? G_IO_CHANNEL_ERROR_FAILED : G_IO_CHANNEL_ERROR_FBIG,
                        g_strerror(error_number ? error_number : EFBIG));
    return G_IO_STATUS_ERROR;
}

static GIOStatus on_seek(GIOChannel *base, gint64 offset, GSeekType type, GError **)
{
    kw_input_channel *channel = (kw_input_channel *)base;
    if (!channel->head || offset != 0 || type != G_SEEK_SET)
        return G_IO_STATUS_ERROR;
    channel->offset = 0;
    return G_IO_STATUS_NORMAL;
}

static void on_free(GIOChannel *base)
{
    kw_input_channel *channel = (kw_input_channel *)base;
    discard_head(channel);
    fclose(channel->file);
    g_free(channel);
}

kw_input_channel *kw_input_channel_new(FILE *file)
{
    static GIOFuncs functions = {.io_read = on_read, .io_seek = on_seek, .io_free = on_free};
    kw_input_channel *channel = g_new(kw_input_channel, 1);
    *channel = (kw_input_channel){
        .file = file, .max_offset = SIZE_MAX, .head = g_string_new(""), .max_head_bytes = SIZE_MAX};
    g_io_channel_init(&channel->base);
    channel->base.funcs = &functions;
    channel->base.is_readable = channel->base.is_seekable = TRUE;
    g_io_channel_set_encoding(&channel->base, nullptr, nullptr);
    return channel;
}
