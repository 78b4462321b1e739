/* A sink writes one format. It sees the whole model first, and the host moves the bytes. */
#ifndef ZT_ABI_SINK_H
#define ZT_ABI_SINK_H

#include "zt/abi/source.h"

/* What a format holds: what its provider reads back as its sink was given it. The host carries
 * the rest in the attribute `ztconvert.origin`, and restores it on open. Text always is held. */
typedef uint32_t zt_holds;
enum {
  /* Bools, numbers and arrays that are packed, or hold only such arrays. Else they become JSON. */
  ZT_HOLDS_NUMBERS = 1,
  /* Every value. Else null, bytes, maps and mixed arrays become JSON text. */
  ZT_HOLDS_ANY_VALUE = 2,
  /* Widths, the item kind of an empty array, NaN payloads, and text that is not UTF-8. */
  ZT_HOLDS_EXACT_TYPES = 4,
  ZT_HOLDS_KEY_ORDER = 8,
  ZT_HOLDS_TENSOR_ORDER = 16,
  /* Else a tensor comes with only the attributes that its layout's descriptor fixes. */
  ZT_HOLDS_TENSOR_ATTRIBUTES = 32,
  /* Else a tensor of several parts comes as a dense tensor NAME.PART for each. */
  ZT_HOLDS_PARTS = 64,
  /* Else the host carries all attributes nowhere, and asks for --allow-loss if there are any. */
  ZT_HOLDS_ATTRIBUTES = 128,
  /* Without ZT_HOLDS_PARTS: a tensor still comes whole if its layout has an alias for this format,
   * and its parts are those that zt_job_api.describe_parts gives for its shape alone. */
  ZT_HOLDS_ALIASED_PARTS = 256,
  /* The format is for keeping, so it gets a trainer's state too. Each large attachment comes as a
   * dense u8 tensor, "ztconvert.attachments/NAME". It needs ZT_HOLDS_TENSOR_ATTRIBUTES. */
  ZT_HOLDS_FILES = 512
};

/* All of it lives as long as the job. */
typedef struct zt_model {
  size_t size;
  const zt_tensor* const* tensors; /* in the source's order */
  size_t tensor_count;
  const zt_value* attributes; /* a map with text keys */
  const zt_value* origin;     /* this format's zt_checkpoint.origin, or NULL */
  /* The model began in this format. The sink keeps the tensors' order then, if it ever can. */
  bool homecoming;
  /* Not in release 1.0. The model before it was fitted to the format, to ask zt_source_api for its
   * hyperparameters and attachments. Reading a tensor there does not count as writing it. */
  const zt_source* source;
} zt_model;

/* The files being written. The host publishes all of them at the end, or none. */
typedef struct zt_output zt_output;

/* What the user asked for. */
typedef struct zt_target {
  size_t size;
  zt_output* output;
  zt_str name;             /* the file's name without its folder; absent for a folder output */
  uint64_t max_shard_size; /* 0 if not given */
  uint64_t alignment;      /* 0 if not given */
  const zt_folder* folder; /* a repository sink's root, which may be empty; else NULL */
  /* If the model was read from that same repository: the path of its zt_checkpoint's root file. */
  zt_str source_root;
  /* It is also just as it was read, so the sink may commit that version again and read no part. */
  bool source_unchanged;
} zt_target;

/* A part to stream, cut into pieces of `piece` bytes; 0 lets the host choose. */
typedef struct zt_stream_item {
  size_t size;
  size_t tensor;
  size_t part;
  uint64_t piece;
  /* Optional. Once `stream` has succeeded, this gets the text "xxh3:HEX" for the part's bytes,
   * which the caller releases. A host of release 1.0 leaves it as it is, so point it at a NULL. */
  zt_value** digest;
} zt_stream_item;

/* Gets one piece of item number `item`. An empty part has one empty piece. */
typedef zt_error* (*zt_piece_callback)(void* self, size_t item, uint64_t offset, zt_str bytes);

typedef struct zt_output_api {
  size_t size;
  /* During `plan`, on one thread. The first file added is the root, and is published last.
   * What nothing is placed on is zero. Placed ranges must not overlap. */
  zt_error* (*add_file)(zt_output* output, zt_str name, uint64_t length, size_t* file);
  zt_error* (*place_bytes)(zt_output* output, size_t file, uint64_t offset, zt_str bytes);
  zt_error* (*place_part)(zt_output* output, size_t file, uint64_t offset, size_t tensor,
                          size_t part);
  /* Fails unless the user gave --allow-loss KIND. `what` is a noun phrase. */
  zt_error* (*lose)(zt_output* output, zt_str kind, zt_str what);

  /* During `write`. Reads the items on all threads within the memory budget, shows progress, and
   * checks the source's digests: commit nothing before it has returned. With `in_order`, pieces
   * come one at a time and in order; otherwise in any order, on many threads. */
  zt_error* (*stream)(zt_output* output, const zt_stream_item* const* items, size_t count,
                      bool in_order, zt_piece_callback callback, void* self);
  /* During `write`, on one thread at a time. Grows a file past what `plan` gave it. */
  zt_error* (*append)(zt_output* output, size_t file, zt_str bytes);
  /* Not in release 1.0. During `write`, on one thread at a time. Fills a range of the planned
   * length that nothing is placed on, once: a header with a checksum, say. A remote file is written
   * from front to back, but for the bytes before the first that is placed or written. So leave out
   * the whole header until then. */
  zt_error* (*write_bytes)(zt_output* output, size_t file, uint64_t offset, zt_str bytes);
} zt_output_api;

typedef struct zt_sink {
  size_t size;
  void* self;
  const char* name; /* as in --to NAME */
  const char* const* extensions;
  const zt_option* const* options; /* set with -o NAME=VALUE */
  zt_holds holds;
  bool shards;     /* it honours max_shard_size; else the host refuses that */
  bool aligns;     /* it honours alignment; else the host refuses that */
  bool repository; /* it commits to zt_target.folder, and adds no file */
  /* Optional: a JSON object of attributes that the format's users expect. The host adds those that
   * a model from another format lacks, and takes them away again on open. */
  const char* default_attributes;

  /* Refuses what the format cannot hold, then lays out the files. Also called for a dry run. */
  zt_error* (*plan)(void* self, const zt_job* job, const zt_model* model, const zt_target* target);
  /* Optional: for what cannot be placed in advance. Called once the placed bytes are written. Every
   * part that is not empty must be placed, streamed, read whole, or taken from its file by the time
   * it returns, and before a put with ZT_PUT_IF_VERSION. Otherwise the conversion fails. */
  zt_error* (*write)(void* self, const zt_job* job, const zt_model* model, const zt_target* target);

  /* Optional, for a format that shards: what a file's name says of the output that it belongs to,
   * so that replacing an output finds all of the old one. Gives the map {output, set}, or NULL for
   * a whole file. `output` is the name that the model has as one file. `set` is text that the
   * shards of one set share; an index has none. */
  zt_error* (*parse_name)(void* self, zt_str name, zt_value** out);
} zt_sink;

#endif
