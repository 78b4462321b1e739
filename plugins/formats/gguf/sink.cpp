#include "gguf/gguf.hpp"

#include <algorithm>

#include "common/shards.hpp"
#include "gguf/encode.hpp"
#include "gguf/folding.hpp"
#include "gguf/ggml_rules.hpp"
#include "gguf/key_types.hpp"
#include "gguf/split.hpp"
#include "gguf/tensor_types.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::gguf {
namespace {

using sdk::Value;

std::uint64_t checked_size(sdk::Checked size) {
  if (!size) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the size of the output overflows 64 bits");
  }
  return *size;
}

void set_alignment(Value::Entries& keys, std::uint64_t alignment) {
  if (alignment > UINT32_MAX || !std::has_single_bit(alignment)) {
    sdk::fail(sdk::Remedy{"align", "BYTES"}, ZT_ERROR_INVALID_INPUT,
              "the alignment must be a power of two that fits 32 bits");
  }
  const Value value = Value::integer(alignment, ZT_KIND_U32);
  const auto stated = std::find_if(keys.begin(), keys.end(),
                                   [](const auto& entry) { return entry.first == alignment_key; });
  if (stated != keys.end()) {
    stated->second = value;
  } else if (alignment != default_alignment) {
    keys.emplace_back(alignment_key, value);
  }
}

void place_file(const sdk::Model& model, TensorTypes& types,
                const std::vector<std::uint32_t>& type_ids, const PlannedFile& planned,
                const sdk::Output& output) {
  const std::uint64_t alignment = alignment_in(planned.keys);
  std::vector<TableEntry> table;
  std::uint64_t next = 0;
  std::uint64_t used = 0;  // where the last bytes of a tensor end
  for (const std::size_t index : planned.tensors) {
    const sdk::Tensor& tensor = model.tensors[index];
    table.push_back({tensor.name, tensor.shape, type_ids[index], next});
    used = checked_size(sdk::checked_add(next, common::length_of(tensor)));
    next = checked_size(sdk::round_up(used, alignment));
  }

  const bool older = sdk::number_or(model.origin[hint::version], newest_version) == 2;
  const std::string header = encode_header(older ? 2 : newest_version, planned.keys, table);
  const std::uint64_t start = planned.unpadded && table.empty()
                                  ? header.size()
                                  : checked_size(sdk::round_up(header.size(), alignment));
  const std::size_t file = output.add_file(
      planned.name, checked_size(sdk::checked_add(start, planned.unpadded ? used : next)));
  output.place_bytes(file, 0, sdk::as_bytes(header));
  for (std::size_t i = 0; i < table.size(); ++i) {
    const sdk::Tensor& tensor = model.tensors[planned.tensors[i]];
    std::uint64_t offset = start + table[i].offset;
    for (const std::size_t part : types.part_order(tensor, table[i].type)) {
      output.place_part(file, offset, planned.tensors[i], part);
      offset += tensor.parts[part].length;
    }
  }
}

void place_model(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  TensorTypes types(job);
  std::vector<std::uint32_t> type_ids;
  type_ids.reserve(model.tensors.size());
  for (const sdk::Tensor& tensor : model.tensors) {
    type_ids.push_back(types.id_of(tensor));
  }
  Value::Entries keys =
      typed_keys(job, model.attributes, sdk::names_in(model.origin[hint::nested]));
  if (output.alignment() != 0) {
    set_alignment(keys, output.alignment());
  }
  if (job.option("strict").as_bool()) {
    check_ggml_loads(model.tensors, keys);
  }
  for (const PlannedFile& planned : plan_files(model, output, std::move(keys))) {
    place_file(model, types, type_ids, planned, output);
  }
  warn_unless_llama_runs(job, model);
}

void plan(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  if (model.origin.contains(hint::folded)) {
    place_model(job, folded(model), output);
  } else {
    place_model(job, model, output);
  }
}

}  // namespace

sdk::Sink sink() {
  return {.name = "gguf",
          .extensions = {".gguf"},
          .options = {{.name = "strict",
                       .type = ZT_OPTION_BOOL,
                       .default_value = "true",
                       .help = "refuse what ggml does not load: names over 63 bytes, more than 4 "
                               "dimensions, nested arrays"}},
          .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_NUMBERS | ZT_HOLDS_EXACT_TYPES |
                   ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER | ZT_HOLDS_ALIASED_PARTS,
          .shards = true,
          .aligns = true,
          .plan = plan,
          .parse_name = common::parse_shard_name};
}

}  // namespace zt::gguf
