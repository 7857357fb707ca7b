#include "models/power/bundled.h"

#include "common/embed.h"

#include <string.h>

/* Each model's name and JSON text, both NUL-terminated. */
KW_EMBED(bundled_models, "models/power/bundled.bin");

static const char *skip_string(const char *text)
{
    return text + strlen(text) + 1;
}

const char *kw_get_next_bundled_name(const char *name)
{
    const char *next = name ? skip_string(skip_string(name)) : bundled_models;
    return *next ? next : nullptr;
}

static json_t *parse_bundled_model(const char *name)
{
    return kw_model_parse(skip_string(name), name, &(kw_error){});
}

static json_t *find_model_by_device(const char *device)
{
    for (const char *name = bundled_models; name; name = kw_get_next_bundled_name(name)) {
        /* The substring test only avoids parsing the models of other devices. */
        json_auto_t *document =
            strstr(skip_string(name), device) ? parse_bundled_model(name) : nullptr;
        const char *model_device = json_string_value(json_object_get(document, "device"));
        if (model_device && strcmp(model_device, device) == 0)
            return json_incref(document);
    }
    return nullptr;
}

json_t *kw_load_bundled_model(const char *name_or_device)
{
    for (const char *name = bundled_models; name; name = kw_get_next_bundled_name(name))
        if (strcmp(name, name_or_device) == 0)
            return parse_bundled_model(name);
    return find_model_by_device(name_or_device);
}

json_t *kw_find_bundled_model(const char *device, const char *counter_source)
{
    json_auto_t *document = find_model_by_device(device);
    return kw_model_has_source(document, counter_source) ? json_incref(document) : nullptr;
}
