#include "icechunk/icechunk.hpp"
#include "icechunk/mapping/filler.hpp"
#include "icechunk/mapping/foreign_nodes.hpp"
#include "icechunk/mapping/references.hpp"
#include "icechunk/mapping/rollback.hpp"
#include "zt/sdk/host.hpp"

namespace zt::icechunk {
namespace {

constexpr const char* default_message = "Written by ztconvert";
constexpr std::uint64_t default_chunk_size = 4U << 20;

TreeOptions tree_options(const sdk::Job& job) {
  TreeOptions options{.chunk_size = job.option("chunk-size").as_unsigned(),
                      .compressor = zarr::find_byte_codec(job.option("codec").as_text()),
                      .extension_types = job.option("extension-types").as_bool(),
                      .is_virtual = job.option("virtual").as_bool()};
  if (options.chunk_size == 0 || options.chunk_size > 1U << 30) {
    sdk::misuse("the output option chunk-size must be from 1 to 1GiB");
  }
  if (const zarr::ByteCodec* codec = options.compressor) {
    const std::int64_t level = job.option("level").as_signed();
    if (level < codec->lowest_level || level > codec->highest_level) {
      sdk::misuse("the output option level must be from ", codec->lowest_level, " to ",
                  codec->highest_level, " for ", codec->name);
    }
    if (options.is_virtual) {
      sdk::misuse(
          "the output option virtual=true copies no bytes, so the option codec cannot compress "
          "them");
    }
    options.level = static_cast<int>(level);
  }
  return options;
}

CommitRequest commit_request(const sdk::Job& job, const sdk::Output& output) {
  const sdk::Value tag = job.option("tag");
  const std::string_view root = output.source_root();
  if (!root.empty() && job.option("virtual").as_bool()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT,
              "the output option virtual=true cannot refer to the repository's own files");
  }
  return {std::string(job.option("branch").as_text()), std::string(job.option("message").as_text()),
          std::string(tag.is_null() ? "" : tag.as_text()), job.option("keep").as_bool(),
          SnapshotId::parse(root.substr(root.rfind('/') + 1))};
}

// An earlier commit comes back as it was stored, unless the options ask for another form.
bool is_rollback(const sdk::Job& job, const sdk::Output& output) {
  const TreeOptions options = tree_options(job);
  return output.source_unchanged() && !job.option("keep").as_bool() &&
         options.chunk_size == default_chunk_size && options.compressor == nullptr &&
         !options.extension_types;
}

void roll_back(const sdk::Job& job, const sdk::Output& output, bool commits) {
  const Objects objects(job, output.folder());
  CommitRequest request = commit_request(job, output);
  const SnapshotId source = request.source.value();
  if (request.message == default_message) {
    request.message = "Back to " + source.text();
  }
  Transaction transaction(objects, std::move(request));
  Snapshot earlier = objects.snapshot(source);
  const std::string dropped = dropped_by_rollback(job, transaction.parent().nodes, earlier.nodes);
  if (!dropped.empty()) {
    output.lose("nodes", dropped);
  }
  if (commits) {
    transaction.commit(
        draft_of_rollback(Repository::open(objects), transaction.parent(), std::move(earlier)), {});
  }
}

// All that can be refused before a byte is written.
struct CommitPlan {
  CommitPlan(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output)
      : options(tree_options(job)),
        transaction({job, output.folder()}, commit_request(job, output)),
        tree(tree_of(job, model, options, transaction.parent().nodes)) {
    if (options.is_virtual) {
      expect_referable(model);
    }
    const std::string dropped = keep_parent_nodes(job, model, transaction.parent().nodes,
                                                  tree.nodes, job.option("keep").as_bool());
    if (!dropped.empty()) {
      output.lose("nodes", dropped);
    }
  }

  TreeOptions options;
  Transaction transaction;
  Tree tree;
};

void plan(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  if (is_rollback(job, output)) {
    roll_back(job, output, false);
  } else {
    const CommitPlan checked(job, model, output);
  }
}

// Without the groups that only hold others, which two writers may share.
std::set<NodeId> nodes_of_model(const Nodes& nodes, std::span<const PartArray> arrays) {
  std::set<NodeId> ids = {nodes.at(Path()).id};
  for (const PartArray& array : arrays) {
    ids.insert(array.node->id);
    if (array.group != nullptr) {
      ids.insert(array.group->id);
    }
  }
  return ids;
}

// The branch may have moved since plan(), so this looks again.
void write(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  if (is_rollback(job, output)) {
    roll_back(job, output, true);
    return;
  }
  auto [options, transaction, tree] = CommitPlan(job, model, output);
  Draft draft = draft_of(transaction.parent(), std::move(tree.nodes));
  draft.model_nodes = nodes_of_model(draft.snapshot.nodes, tree.arrays);
  transaction.expect_allowed(draft.log);
  const VirtualFiles urls =
      fill_arrays(job, model, output, options, tree.arrays, transaction, draft);
  transaction.commit(std::move(draft), urls);
}

}  // namespace

sdk::Sink sink() {
  return {
      .name = "icechunk",
      .extensions = {".icechunk"},
      .options =
          {{"branch", ZT_OPTION_TEXT, "main",
            "the branch to commit to; a new one starts from main"},
           {"message", ZT_OPTION_TEXT, default_message, "the commit's message"},
           {"tag", ZT_OPTION_TEXT, nullptr, "a new tag for the commit"},
           {"keep", ZT_OPTION_BOOL, "false",
            "keep the branch's tensors, attributes and attachments that the model does not name"},
           {"chunk-size", ZT_OPTION_SIZE, "4MiB", "the most bytes in a chunk, before compression"},
           {"codec",
            ZT_OPTION_TEXT,
            "none",
            "how to compress chunks",
            {"none", "zstd", "gzip", "blosc"}},
           {"level", ZT_OPTION_INTEGER, "1", "the codec's level of compression"},
           {"extension-types", ZT_OPTION_BOOL, "false",
            "write bfloat16 and FP8 under their own names, which the zarr package cannot open"},
           {"virtual", ZT_OPTION_BOOL, "false",
            "refer to the input's own files, and copy no tensor bytes"}},
      .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_NUMBERS | ZT_HOLDS_ANY_VALUE |
               ZT_HOLDS_TENSOR_ATTRIBUTES | ZT_HOLDS_PARTS | ZT_HOLDS_FILES,
      .repository = true,
      .plan = plan,
      .write = write};
}

}  // namespace zt::icechunk
