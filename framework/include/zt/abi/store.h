/* A store serves one URL scheme, so that every format works there unchanged. */
#ifndef ZT_ABI_STORE_H
#define ZT_ABI_STORE_H

#include "zt/abi/file.h"
#include "zt/abi/job.h"

/* One version of a remote file. It lives until `release`. */
typedef struct zt_object {
  size_t size;
  void* self;
  uint64_t length;
  zt_str etag;
  int64_t modified; /* seconds since 1970, or 0 if unknown */
  /* Fills the whole buffer from a range within bounds. Fails if the object has changed. */
  zt_error* (*read)(void* self, uint64_t offset, void* buffer, size_t length);
  void (*release)(void* self);
} zt_object;

/* A file being written, which nobody sees before `publish`. One call at a time. */
typedef struct zt_upload {
  size_t size;
  void* self;
  zt_error* (*append)(void* self, zt_str bytes);
  /* Without `replace`, an existing file is a CONFLICT. */
  zt_error* (*publish)(void* self, bool replace);
  /* Abandons what was not published. */
  void (*release)(void* self);
} zt_upload;

/* Every `url` is whole, with its scheme. The slots mean what those of zt_file_api do. */
typedef struct zt_store {
  size_t size;
  void* self;
  const char* scheme;              /* without "://" */
  const zt_option* const* options; /* set with -i or -o SCHEME.NAME=VALUE */

  zt_error* (*open)(void* self, const zt_job* job, zt_str url, const zt_object** out);

  /* Optional, each. An object's etag is its version. */
  zt_error* (*list)(void* self, const zt_job* job, zt_str url, zt_value** out);
  zt_error* (*put)(void* self, const zt_job* job, zt_str url, zt_str bytes,
                   zt_put_condition condition, zt_str version, zt_put_result* result);
  zt_error* (*remove)(void* self, const zt_job* job, zt_str url);
  /* `expected_length` is an estimate. */
  zt_error* (*create)(void* self, const zt_job* job, zt_str url, uint64_t expected_length,
                      const zt_upload** out);
} zt_store;

#endif
