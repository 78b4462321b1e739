/* A provider reads one format: it turns files into a catalog, which the host then validates. */
#ifndef ZT_ABI_PROVIDER_H
#define ZT_ABI_PROVIDER_H

#include "zt/abi/job.h"
#include "zt/abi/tensor.h"

/* What the user named. */
typedef struct zt_input {
  size_t size;
  const zt_folder* folder; /* the folder itself, or the one that holds the file */
  zt_str name;             /* of the file in `folder`; absent for a folder */
  const zt_file* file;     /* NULL for a folder */
} zt_input;

typedef uint32_t zt_source_kind;
enum {
  ZT_SOURCE_FILE = 0,
  ZT_SOURCE_SHARDED = 1,   /* several files, perhaps with an index */
  ZT_SOURCE_REPOSITORY = 2 /* a folder that is wholly the format's, so it has no attachments */
};

/* All of a checkpoint but its tensors. */
typedef struct zt_checkpoint {
  size_t size;
  zt_source_kind kind;
  const zt_value* attributes; /* a map with text keys, in the file's order, or NULL */
  /* The files that it is made of, the root first. None means the input's file. */
  const zt_file* const* files;
  size_t file_count;
  /* The root is an index. Naming it then brings the folder's attachments, as the folder does. */
  bool indexed;
  /* Located parts may overlap in part. Otherwise any two are the same range or disjoint. */
  bool views;
  /* This format's entry in the origin record: what its sink needs, beyond the model, to write the
   * same files again. NULL if the sink would do so unaided. Hints only, and no offsets: the model
   * may be edited before the sink sees it. It is stored, so later versions must understand it.
   * Text under a key "name" is a file's name: a type that it states follows a change of type. */
  const zt_value* origin;

  /* The rest is for a container: see zt_provider.container. */

  /* The format that the model counts as having begun in, and whose sink gets `origin` and the
   * tensors' hints. Absent for the provider's own. */
  zt_str origin_format;
  /* An array of the subfolders, each ending in '/', whose files have the roles that they would
   * have in a model's own folder; or NULL. */
  const zt_value* subfolders;
  /* The input only stands for this subfolder. The host opens that in its place, with all the user's
   * options, and ignores the rest of the catalog. */
  zt_str redirect;
} zt_checkpoint;

/* A file or subfolder of the input's folder, or a member of an archive. */
typedef struct zt_member {
  size_t size;
  zt_str name; /* relative; a subfolder's ends in '/', and the folder's own is absent */
  /* Of an archive's member; else NULL. The host owns it, even when the call fails. */
  const zt_reader* reader;
  uint64_t length; /* of what `reader` serves */
} zt_member;

/* Valid during zt_provider.open, on one thread at a time. Every call copies what it is given. */
typedef struct zt_catalog zt_catalog;

typedef struct zt_catalog_api {
  size_t size;
  /* Optional; at most once. */
  zt_error* (*describe)(zt_catalog* catalog, const zt_checkpoint* checkpoint);
  /* In the file's own order. */
  zt_error* (*add_tensor)(zt_catalog* catalog, const zt_tensor* tensor);
  /* Declares content that the catalog leaves out. Converting then needs --allow-loss KIND.
   * `what` is a noun phrase: "the graph of 12 nodes". */
  zt_error* (*add_loss)(zt_catalog* catalog, zt_str kind, zt_str what);

  /* For a container. Reads the member as a checkpoint of any format but a container's, and adds its
   * files, its losses, and its tensors with `prefix` before their names. That format's provider
   * gets the user's options that the container does not declare, and `options`: a map of text, or
   * NULL. Gives the map {format, attributes, origin}, for the container to describe. */
  zt_error* (*add_checkpoint)(zt_catalog* catalog, const zt_member* member, zt_str prefix,
                              const zt_value* options, zt_value** out);
  /* A side file that travels with the model, under the member's name. */
  zt_error* (*add_attachment)(zt_catalog* catalog, const zt_member* member);
} zt_catalog_api;

typedef struct zt_magic {
  size_t size;
  uint64_t offset;
  zt_str bytes;
} zt_magic;

/* Why the host asks what an input is. */
typedef uint32_t zt_suspicion;
enum {
  ZT_SUSPICION_SIDE_FILE = 0, /* it lies beside a model, and is about to be taken along */
  ZT_SUSPICION_REFUSED = 1,   /* it looks like a provider's, which refused it */
  ZT_SUSPICION_UNCLAIMED = 2  /* its content looks like no provider's */
};

/* The host picks a provider by markers and magics, with `probe` breaking ties; then by every
 * provider's `probe`; then by extensions. */
typedef struct zt_provider {
  size_t size;
  void* self;
  const char* name;              /* as in --from NAME */
  const char* const* extensions; /* lower case, with the dot */
  const char* const* markers;    /* globs: a folder that directly holds a match is this format's */
  const zt_magic* const* magics;
  const zt_option* const* options; /* set with -i NAME=VALUE */

  /* Optional: a quick look at the content. An error counts as "no". */
  zt_error* (*probe)(void* self, const zt_job* job, const zt_input* input, bool* matches);
  zt_error* (*open)(void* self, const zt_job* job, const zt_input* input, zt_catalog* catalog);
  /* Optional: the further interface with this id, or NULL. */
  const void* (*find_interface)(void* self, const char* id);

  /* It holds checkpoints of other formats, as an archive or a folder of several models does. It
   * wins over a format that matches too. */
  bool container;
  /* Optional, and asked of every provider about any input. Gives text that says what the input
   * plainly is and what to do with it, which replaces a parser's error; or NULL. */
  zt_error* (*recognize)(void* self, const zt_job* job, const zt_input* input,
                         zt_suspicion suspicion, zt_value** out);
  /* In a folder that has its weights twice, it yields to any other format that has a sink. */
  bool secondary;
} zt_provider;

/* A further interface, for a format that keeps versions. */
#define ZT_HISTORY_INTERFACE "zt.history/1"
typedef struct zt_history {
  size_t size;
  /* Gives the map {branches {NAME: ID}, tags {NAME: ID}, snapshots [{id, parent, time, message,
   * changes {WHAT: [NAME]}}]}, newest snapshot first. `time` is RFC 3339 text. */
  zt_error* (*log)(void* self, const zt_job* job, const zt_input* input, zt_value** out);

  /* These are optional, and may change the input's folder. */

  /* Gives a new name to the snapshot that `open` would read, and gives the map {tag, snapshot}. */
  zt_error* (*tag)(void* self, const zt_job* job, const zt_input* input, zt_str name,
                   zt_value** out);
  /* Keeps the last `keep` snapshots of each branch, which is at least 1, and the tagged ones, and
   * removes the rest with the files that only they need. A dry run changes nothing. Gives the map
   * {expired [ID], kept, files, bytes}: `kept` counts snapshots, and the others what is removed. */
  zt_error* (*prune)(void* self, const zt_job* job, const zt_input* input, uint64_t keep,
                     bool dry_run, zt_value** out);
} zt_history;

#endif
