/* The schema as a list of migration steps. A database of version N has had the first N applied. */
#pragma once

#include "db/statement.h"

/* What sqlite_schema holds in a database that only kernwatt has written. */
typedef struct {
    GHashTable *tables;     /* the set of table names */
    GHashTable *views;      /* a view's name -> its CREATE statement */
    GHashTable *statements; /* the set of CREATE statements of tables and indexes, of any version */
} kw_reference_schema;

int64_t kw_get_schema_version(void);

/* A SHA-256 of kernwatt's scripts and of the objects in `db`. Free it with g_free. */
char *kw_compute_schema_checksum(kw_db *db);

/* The checksum of an unmodified database. Building the reference schema takes 20 ms, several times
 * the cost of a short command, and a matching checksum avoids that. An outdated value only costs
 * that time; tests/unit/test_schema.c prints the current one. */
#define KW_SCHEMA_CHECKSUM "24adf405b26bb143713689a28c877f341c91e9859de0e862291608c55f78886d"

bool kw_has_unmodified_schema(kw_db *db);

/* It is built in memory on the first call, and never freed. Returns NULL on failure. */
const kw_reference_schema *kw_get_reference_schema(kw_error *err);

/* Applies the steps after `version`, and recreates kernwatt's views. Call it in a transaction. */
bool kw_migrate_schema(kw_db *db, int64_t version, kw_error *err);
