/* A store serves one URL scheme, so that every format works there unchanged. */
#ifndef ZT_ABI_STORE_H
#define ZT_ABI_STORE_H

#include "zt/abi/file.h"
#include "zt/abi/job.h"

/* One version of a remote file. It lives until `release`, which comes after every `read`. */
typedef struct zt_object {
  size_t size;
  void* self;
  uint64_t length;
  zt_str etag;      /* changes with the content; absent if unknown */
  int64_t modified; /* seconds since 1970, or 0 if unknown */
  /* Fills the whole buffer from a range within bounds. IO if the file has changed or is gone. */
  zt_error* (*read)(void* self, uint64_t offset, void* buffer, size_t length);
  void (*release)(void* self);
  /* Optional. As `read`, but passes the bytes to `take` in order, as they arrive, and returns its
   * error. The host can then ask for more than it has room for: `take` waits until there is some,
   * which is no stall. */
  zt_error* (*stream)(void* self, uint64_t offset, uint64_t length,
                      zt_error* (*take)(void* taker, zt_str bytes), void* taker);
  /* `open` knew the length without a request, and left `head` unfilled. Not for a host of release
   * 1.0, which lacks zt_job_api.check_url. */
  bool skipped_head;
  zt_str digest; /* optional: "sha256:HEX" of the whole file, which the host checks */
  zt_str access; /* optional: as in zt_file_info */
} zt_object;

/* A file being written in parts, which nobody sees before `publish`. It lives until `release`. */
typedef struct zt_upload {
  size_t size;
  void* self;
  /* The fixed length, above 0, of the part at `index`, from 0. Only the last may be shorter. */
  uint64_t (*part_length)(void* self, uint64_t index);
  /* Each part comes once. Several may be on their way at once, in any order. */
  zt_error* (*send)(void* self, uint64_t index, zt_str bytes);
  /* Comes after every `send` has succeeded. `whole` is a file shorter than one part, which had no
   * `send`; else it is empty. Without `replace`, an existing file is a CONFLICT. */
  zt_error* (*publish)(void* self, zt_str whole, bool replace);
  /* Abandons what was not published, also after a cancellation. */
  void (*release)(void* self);
  /* Optional. Comes before any other call: the file will have hardly more than this many bytes. */
  void (*set_upper_bound)(void* self, uint64_t length);
  /* Optional, in place of `publish`: sends `whole`, and gives TEXT with which any process can
   * resume the upload. `release` then abandons nothing. */
  zt_error* (*suspend)(void* self, zt_str whole, zt_value** token);
} zt_upload;

/* Every `url` is whole and percent-encoded. It may hold secrets, so leave it out of messages: the
 * host names the file. The slots mean what those of zt_file_api do. Each call may block. The host
 * joins small reads, reads ahead and keeps several calls going, so a store needs no cache. */
typedef struct zt_store {
  size_t size;
  void* self;
  const char* scheme;              /* in lower case, without "://" */
  const zt_option* const* options; /* set with -i or -o SCHEME.NAME=VALUE */

  /* Also fills `head`, which is never empty, as far as the file goes. That saves a round trip. */
  zt_error* (*open)(void* self, const zt_job* job, zt_str url, void* head, size_t head_length,
                    const zt_object** out);

  /* Optional, each. An etag is a version. `list` gets a `url` ending in '/', and need not sort. */
  zt_error* (*list)(void* self, const zt_job* job, zt_str url, zt_value** out);
  zt_error* (*put)(void* self, const zt_job* job, zt_str url, zt_str bytes,
                   zt_put_condition condition, zt_str version, zt_put_result* result);
  zt_error* (*remove)(void* self, const zt_job* job, zt_str url);
  /* The file will have at least `least_length` bytes, and unless that is 0, hardly more. */
  zt_error* (*create)(void* self, const zt_job* job, zt_str url, uint64_t least_length,
                      const zt_upload** out);
  /* Optional. It gets a `url` ending in '/'. */
  zt_error* (*list_details)(void* self, const zt_job* job, zt_str url, zt_value** out);

  /* Optional, for a URL whose files move on together, as those of a branch do. Gives as TEXT the
   * URL of their present version, which the host then uses for all files of an input. It is `url`
   * itself if that names one version already. */
  zt_error* (*pin)(void* self, const zt_job* job, zt_str url, zt_value** out);
  /* Optional. Takes over a suspended upload, to `publish` it with an empty `whole` or to abandon
   * it. */
  zt_error* (*resume)(void* self, const zt_job* job, zt_str url, zt_str token,
                      const zt_upload** out);
} zt_store;

#endif
