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

/* A file being written in parts, which nobody sees before `publish`. */
typedef struct zt_upload {
  size_t size;
  void* self;
  /* The length of the part at `index`, from 0. Only the last part may be shorter. */
  uint64_t (*part_length)(void* self, uint64_t index);
  /* Several parts may be on their way at once. */
  zt_error* (*send)(void* self, uint64_t index, zt_str bytes);
  /* Comes after every `send` has returned. A file that is shorter than one part comes as `whole`,
   * with no `send`. Without `replace`, an existing file is a CONFLICT. */
  zt_error* (*publish)(void* self, zt_str whole, bool replace);
  /* Abandons what was not published, also after a cancellation. */
  void (*release)(void* self);
} zt_upload;

/* Every `url` is whole and percent-encoded. It may hold secrets, so leave it out of messages: the
 * host names the file. The slots mean what those of zt_file_api do. Each call may block. The host
 * joins small reads, reads ahead and keeps several calls going, so a store needs no cache. */
typedef struct zt_store {
  size_t size;
  void* self;
  const char* scheme;              /* without "://" */
  const zt_option* const* options; /* set with -i or -o SCHEME.NAME=VALUE */

  /* Also fills `head` with the file's first bytes, as far as it has any, to save a round trip. */
  zt_error* (*open)(void* self, const zt_job* job, zt_str url, void* head, size_t head_length,
                    const zt_object** out);

  /* Optional, each. An object's etag is its version. The `url` of a `list` ends with '/'. */
  zt_error* (*list)(void* self, const zt_job* job, zt_str url, zt_value** out);
  zt_error* (*put)(void* self, const zt_job* job, zt_str url, zt_str bytes,
                   zt_put_condition condition, zt_str version, zt_put_result* result);
  zt_error* (*remove)(void* self, const zt_job* job, zt_str url);
  /* The file will have at least `least_length` bytes, and unless that is 0, hardly more. */
  zt_error* (*create)(void* self, const zt_job* job, zt_str url, uint64_t least_length,
                      const zt_upload** out);
} zt_store;

#endif
