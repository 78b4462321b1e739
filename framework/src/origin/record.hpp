// The origin record: the facts outside the model that give back the same file. docs/origin.md
// specifies what is stored.
//
// In memory, Catalog::origin is {format: the one the model began in, formats: {FORMAT: entry}}, and
// TensorInfo::origin is {FORMAT: hint}.
#pragma once

#include "pipeline/sink.hpp"

namespace zt {

inline constexpr std::string_view origin_key = "ztconvert.origin";
inline constexpr std::string_view attachments_key = "ztconvert.attachments";
inline constexpr std::uint64_t origin_version = 1;

// Takes the record and the attachments out of a fresh catalog's attributes, and undoes what
// fit_model() did. The provider's own entry and hints, in the two `origin` fields, join the record.
void restore_catalog(const Context& context, Catalog& catalog);

// As an archive stores it. It has the digest that it was read with, if any.
TensorInfo as_tensor(const Attachment& attachment);
// Turns such tensors back into attachments.
void restore_attachment_tensors(const Context& context, Catalog& catalog);

// Runs `body`. What it cannot read is a loss of that `kind`, and no obstacle to reading the
// tensors.
void use_or_lose(const Context& context, Catalog& catalog, const char* kind, std::string_view what,
                 const std::function<void()>& body);
void check_version(const Value& found, std::uint64_t known);

struct FitOptions {
  bool record = true;
  std::vector<Attachment> attachments{};  // those that go into the output itself
  std::function<void(Loss)> lose{};
  // Whether the sink would lay out this model's tensors in the order that it is given them.
  std::function<bool(const Model&)> keeps_order{};
};

// The model as a sink can hold it, with a record of what was changed to fit.
Model fit_model(const Context& context, const Catalog& catalog, const SinkTraits& sink,
                const FitOptions& options);

// What a value loses in CBOR or JSON; null if nothing. `map_order`: the order of keys in maps is
// worth keeping.
Value form_of(const Value& value, bool map_order);

// A form is a hint: where it does not fit the value, which another tool may have edited, the value
// stays as it is.
Value with_form(const Value& value, const Value& form);

// Replaces each such tensor with a dense one, NAME.PART, for each part. Gives the array of
// {name, shape, layout, parts: [{name, type}]} that join_parts() takes.
Value split_parts(const Context& context, const SinkTraits& sink, std::vector<TensorInfo>& tensors);

// Whether the sink must get a tensor for each part.
bool is_split(const Context& context, const SinkTraits& sink, const TensorInfo& tensor);

// `attributes_of` gives a joined tensor's attributes. One that cannot be put together as it was
// stays in pieces, with a warning.
void join_parts(const Context& context, const Value& splits,
                const std::function<Value(const TensorInfo&)>& attributes_of,
                std::vector<TensorInfo>& tensors);

}  // namespace zt
