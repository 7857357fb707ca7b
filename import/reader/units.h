/* The table of units, for every importer. */
#pragma once

typedef enum {
    KW_QUANTITY_UNKNOWN, /* the text is not in the table */
    KW_QUANTITY_POWER,
    KW_QUANTITY_TIME,
    KW_QUANTITY_FREQUENCY,
    KW_QUANTITY_ENERGY,
    KW_QUANTITY_BYTES,
    KW_QUANTITY_OTHER, /* a known unit that no importer converts, such as %, V, VA or dBm */
} kw_quantity;

typedef struct {
    kw_quantity quantity;
    double scale; /* the factor to watts, seconds, hertz, joules or bytes; NAN if there is none */
} kw_unit;

/* Parses a symbol or a name, with an optional SI prefix: "mW", "µs", "GHz", "kilowatts", "mWatts",
 * "usecond", "min", "kWh". Case matters only for m and M before watts and joules: "MW" is mega, and
 * "Mwatts" is unknown. */
kw_unit kw_parse_unit(const char *text);

/* The scale of the unit `text`; NAN unless it is a unit of `quantity`. */
double kw_get_unit_scale(const char *text, kw_quantity quantity);

/* The scale of a profiler's unit, which may be a ratio: "Kbyte/block", "cycle/ns". A unit that has
 * no scale, such as "inst", counts as 1. A kilobyte has `bytes_per_kilobyte` bytes. */
double kw_get_ratio_scale(const char *text, double bytes_per_kilobyte);
