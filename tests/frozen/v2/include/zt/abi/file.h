/* Files and folders, local or remote. A provider or sink opens nothing by itself. */
#ifndef ZT_ABI_FILE_H
#define ZT_ABI_FILE_H

#include "zt/abi/value.h"

/* Bytes by range. A handle holds no descriptor, so any number may be open. */
typedef struct zt_file zt_file;
/* The root of an input or of a repository. Borrowed; it lives as long as the job.
 * Names are relative to it, with '/' between segments. One that is absolute or climbs out is
 * refused. Symbolic links are followed. */
typedef struct zt_folder zt_folder;

/* The strings live as long as the handle. */
typedef struct zt_file_info {
  size_t size;
  uint64_t length;
  zt_str path;      /* for messages: spelled as the user would */
  zt_str url;       /* absolute and percent-encoded; absent for bytes in memory */
  zt_str etag;      /* changes with the content; absent if unknown */
  int64_t modified; /* seconds since 1970, or 0 if unknown */
  /* What it takes besides `url` to reach the file, as a JSON object; absent if nothing. It holds no
   * secret. For S3: endpoint_url, region, anonymous, allow_http, force_path_style, requester_pays.
   */
  zt_str access;
} zt_file_info;

typedef uint32_t zt_put_condition;
enum { ZT_PUT_ALWAYS = 0, ZT_PUT_IF_ABSENT = 1, ZT_PUT_IF_VERSION = 2 };

typedef uint32_t zt_put_result;
enum {
  ZT_PUT_DONE = 0,
  ZT_PUT_CONFLICT = 1, /* the condition did not hold, and nothing changed */
  ZT_PUT_UNKNOWN = 2   /* the answer was lost: read again to learn what happened */
};

typedef struct zt_file_api {
  size_t size;
  /* NOT_FOUND if there is no such file. */
  zt_error* (*open)(const zt_folder* folder, zt_str name, zt_file** out);
  /* Opens a URL that a checkpoint names, if the user allowed it.  */
  zt_error* (*open_url)(const zt_folder* folder, zt_str url, zt_file** out);
  void (*info)(const zt_file* file, zt_file_info* info);
  /* Fills the whole buffer. A range past the end is Malformed, and the message has both sizes. */
  zt_error* (*read)(const zt_file* file, uint64_t offset, void* buffer, size_t length);
  /* Says that a range will be read soon. */
  void (*prefetch)(const zt_file* file, uint64_t offset, uint64_t length);
  void (*release)(zt_file* file);

  /* The names directly under `name` (empty for the root), as a sorted array of text. A folder's
   * name ends with '/'. A folder that does not exist is empty. UNSUPPORTED over HTTP. */
  zt_error* (*list)(const zt_folder* folder, zt_str name, zt_value** out);
  /* Reads a whole file of metadata as BYTES, within ZT_LIMIT_METADATA_BYTES, together with an
   * opaque TEXT version for `put`. NOT_FOUND if there is no such file. */
  zt_error* (*get)(const zt_folder* folder, zt_str name, zt_value** bytes, zt_value** version);

  /* The two slots below are for a repository sink's folder, and for the input of a slot of
   * zt_history that changes it.
   *
   * Makes a whole file appear at once, with its parent folders. Under ZT_PUT_IF_VERSION, all that
   * was put before is made durable first, so that is how to commit. On a local disk that condition
   * is a lock, a comparison and a rename, which is safe among users of this library only. */
  zt_error* (*put)(const zt_folder* folder, zt_str name, zt_str bytes, zt_put_condition condition,
                   zt_str version, zt_put_result* result);
  /* A missing file is no error. */
  zt_error* (*remove)(const zt_folder* folder, zt_str name);

  /* The files directly under `name`, in any order, as an array of [name, length, modified], with
   * the meanings of zt_file_info. A null value where opening each file is the only way to learn
   * that, or as cheap. A host of release 1.0 lacks this slot. */
  zt_error* (*list_details)(const zt_folder* folder, zt_str name, zt_value** out);

  /* As `open_url`, with the zt_file_info.access that the checkpoint has for the URL. The store
   * finds that text among its job's options, as "access", and must not trust it. A host of release
   * 1.0 lacks this slot. */
  zt_error* (*open_url_with)(const zt_folder* folder, zt_str url, zt_str access, zt_file** out);

  /* For an input's folder: as `list`, of the folder that holds it. Nothing there can be opened. A
   * host of release 1.0 lacks this slot. */
  zt_error* (*list_parent)(const zt_folder* folder, zt_value** out);
} zt_file_api;

#endif
