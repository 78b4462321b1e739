// Transforms, recipes and runtimes, each with the one fault that its name says.
#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "zt/sdk/plugin.hpp"

namespace {

namespace sdk = zt::sdk;

using Values = decltype(sdk::Computation::values);
using Choices = std::optional<std::vector<sdk::Choice>>;

sdk::TensorHandle require(const sdk::Source& source, std::string_view name) {
  sdk::TensorHandle tensor = source.find(name);
  if (!tensor) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "there is no ", name);
  }
  return tensor;
}

// Replaces one matrix of the built-in models, and declares that as the only input.
template <Values (*Make)(const sdk::Source&, const sdk::TensorHandle&)>
void replace(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  const sdk::TensorHandle input = require(source, "first.weight");
  edit.put(
      sdk::compute(job, {.tensor = *input, .inputs = {{input}}, .values = Make(source, input)}));
}

Values sound(const sdk::Source& /*source*/, const sdk::TensorHandle& input) {
  return [input](std::uint64_t first, std::span<float> out) { input.read_values(first, out); };
}

Values ignores_offset(const sdk::Source& /*source*/, const sdk::TensorHandle& input) {
  return [input](std::uint64_t /*first*/, std::span<float> out) { input.read_values(0, out); };
}

Values reads_past_end(const sdk::Source& /*source*/, const sdk::TensorHandle& input) {
  return [input](std::uint64_t first, std::span<float> out) { input.read_values(first + 1, out); };
}

Values hides_input(const sdk::Source& source, const sdk::TensorHandle& /*input*/) {
  return [bias = require(source, "first.bias")](std::uint64_t /*first*/, std::span<float> out) {
    bias.read_values(0, out.first(1));
    std::ranges::fill(out, out[0]);
  };
}

void counts_calls(const sdk::Job& /*job*/, const sdk::Source& /*source*/, const sdk::Edit& edit) {
  static std::atomic<int> calls;
  edit.set_attribute("calls", sdk::Value::integer(++calls));
}

void wrong_shape(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  const sdk::TensorHandle input = require(source, "first.weight");
  sdk::Tensor tensor = *input;
  tensor.shape[0] /= 2;
  edit.put(
      sdk::compute(job, {.tensor = tensor, .inputs = {{input}}, .values = sound(source, input)}));
}

void needs_a_tensor(const sdk::Job& /*job*/, const sdk::Source& source, const sdk::Edit& /*edit*/) {
  if (source.tensors().empty()) {
    std::abort();
  }
}

void needs_a_sample(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  require(source, "mine");
  if (job.option("other").is_null()) {
    sdk::misuse("name the other model");
  }
  const sdk::Source other = sdk::Source::open(job, job.option("other").as_text());
  edit.put(require(other, "theirs"));
}

Choices one_too_many(const sdk::Job& /*job*/, const sdk::Source& source) {
  return std::vector<sdk::Choice>(source.tensors().size() + 1);
}

Choices ignores_shapes(const sdk::Job& /*job*/, const sdk::Source& source) {
  return std::vector<sdk::Choice>(source.tensors().size(), {.profile = "gguf.q8_0/1"});
}

sdk::Runtime meddling_runtime() {
  return {.name = "meddles",
          .claims = [](const sdk::Job&, const sdk::Source&) { return true; },
          .check_change =
              [](const sdk::Job&, const sdk::Source&, const sdk::Change& change) {
                if (change.merges) {
                  sdk::fail(ZT_ERROR_UNSUPPORTED, "no model may be merged");
                }
              },
          .update_types =
              [](const sdk::Job&, const sdk::Source&, const sdk::Source&, const sdk::Change&,
                 const sdk::Edit& edit) { edit.set_attribute("cast", sdk::Value::boolean(true)); },
          .classify_files =
              [](const sdk::Folder&, std::string_view, std::span<const std::string>,
                 std::span<zt_file_role> roles) { std::ranges::fill(roles, ZT_ROLE_OWN); }};
}

void count_preparations(const sdk::Job& /*job*/, const sdk::Source& source, const sdk::Edit& edit) {
  edit.set_attribute("prepared",
                     sdk::Value::integer(sdk::number_or(source.attributes()["prepared"], 0) + 1));
}

Choices too_many_once_prepared(const sdk::Job& job, const sdk::Source& source) {
  return source.attributes().contains("prepared") ? one_too_many(job, source) : std::nullopt;
}

sdk::Value names_no_tensor(const sdk::Job& /*job*/, const sdk::Source& source) {
  return source.find("output.weight") ? sdk::hint_names({"output"}) : sdk::Value();
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Transform{.name = "sound", .apply = replace<sound>});
  plugin.add(sdk::Transform{.name = "ignores_offset", .apply = replace<ignores_offset>});
  plugin.add(sdk::Transform{.name = "reads_past_end", .apply = replace<reads_past_end>});
  plugin.add(sdk::Transform{.name = "hides_input", .apply = replace<hides_input>});
  plugin.add(sdk::Transform{.name = "counts_calls", .apply = counts_calls});
  plugin.add(sdk::Transform{.name = "wrong_shape", .apply = wrong_shape});
  plugin.add(sdk::Transform{.name = "needs_a_tensor", .apply = needs_a_tensor});
  plugin.add(sdk::Transform{
      .name = "needs_a_sample",
      .options = {{.name = "other", .type = ZT_OPTION_INPUT, .help = "a second model"}},
      .apply = needs_a_sample});
  plugin.add(sdk::Recipe{.name = "one_too_many", .choose = one_too_many});
  plugin.add(sdk::Recipe{.name = "ignores_shapes", .choose = ignores_shapes});
  plugin.add(meddling_runtime());
  plugin.add(sdk::Runtime{.name = "prepares_twice",
                          .claims = [](const sdk::Job&, const sdk::Source&) { return false; },
                          .prepare = count_preparations});
  plugin.add(sdk::Recipe{.name = "after_prepare", .choose = too_many_once_prepared});
  plugin.add(sdk::Runtime{.name = "names_no_tensor", .keep_wide = names_no_tensor});
}

}  // namespace

ZT_PLUGIN("faulty", "1", describe)
