/* A plugin is a shared library that exports one function, zt_plugin_entry. Include this header;
 * base.h has the conventions. */
#ifndef ZT_ABI_PLUGIN_H
#define ZT_ABI_PLUGIN_H

#include "zt/abi/profile.h"
#include "zt/abi/provider.h"
#include "zt/abi/runtime.h"
#include "zt/abi/sink.h"
#include "zt/abi/store.h"

/* Changes only with a break that growing a struct cannot express. */
#define ZT_ABI_MAJOR 1

/* The host's services. The same table for the life of the process. In every major version, this
 * struct and zt_plugin start with `size` and `abi_major`. */
typedef struct zt_host {
  size_t size;
  uint32_t abi_major;
  const zt_error_api* error;
  const zt_value_api* value;
  const zt_job_api* job;
  const zt_file_api* file;
  const zt_catalog_api* catalog;
  const zt_output_api* output;
  /* A host that calls a transform, a recipe or a runtime has these. */
  const zt_source_api* source;
  const zt_edit_api* edit;
} zt_host;

/* Whether a struct from the other side is long enough to have a field. Ask before you use one that
 * came after version 1: ZT_HAS(zt_job_api, host->job, later_slot). */
#define ZT_HAS(type, pointer, field) ((pointer)->size > offsetof(type, field))

typedef struct zt_plugin {
  size_t size;
  uint32_t abi_major; /* ZT_ABI_MAJOR */
  const char* name;   /* a format's plugin has the format's name */
  const char* version;
  /* Host features without which the plugin would misbehave. A host that does not know one rejects
   * the plugin by that name. Version 1 defines none. */
  const char* const* required_features;

  const zt_provider* const* providers;
  const zt_sink* const* sinks;
  const zt_layout* const* layouts;
  const zt_logical_type* const* types;
  const zt_encoding* const* encodings;
  const zt_store* const* stores;
  const zt_transform* const* transforms;
  const zt_recipe* const* recipes;
  const zt_runtime* const* runtimes;
} zt_plugin;

/* May be called more than once, and must be cheap. NULL declines this host. The library is never
 * unloaded. */
typedef const zt_plugin* (*zt_plugin_entry_function)(const zt_host* host);

#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) const zt_plugin* zt_plugin_entry(const zt_host* host);

#endif
