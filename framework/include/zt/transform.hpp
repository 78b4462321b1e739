// Editing a checkpoint on the way. Nothing is read until the result is.
#pragma once

#include "zt/source.hpp"

namespace zt {

// A profile by its id or a short form of it; or a transform, recipe or runtime. With its options.
struct ProfileChoice {
  std::string name{};
  Options options{};
};

struct RenameRule {
  std::string pattern{};      // ECMAScript
  std::string replacement{};  // with $1 and the like
};

struct QuantizeRule {
  // Empty: a recipe if `profile` names one, else the float matrices whose rows fit the block.
  std::string glob{};
  ProfileChoice profile{};
};

struct Setting {
  std::string key{};
  std::string text{};    // JSON for an array or a map
  std::string type{};    // "u32", "text", "f32[]" and so on. Empty: the key's, or else the text's
  bool literal = false;  // without a type, the value is the text whatever it looks like
};

// `apply` comes first, then `runtime`, then the rest in this order, so later steps see the new
// names. A glob matches a whole name, and a pattern that matches nothing is an error.
struct Transforms {
  std::vector<std::string> include{};
  std::vector<std::string> exclude{};
  std::vector<RenameRule> rename{};
  std::string dequantize{};  // to f32, f16 or bf16
  std::string cast{};
  std::vector<QuantizeRule> quantize{};  // the first that matches wins
  std::vector<Setting> set{};
  std::vector<std::string> unset{};    // keys or globs
  std::vector<ProfileChoice> apply{};  // transforms of plugins, in order
  ProfileChoice runtime{};  // the one to prepare the model for; "none" lifts all their rules
  std::string imatrix{};    // the path or URL of importance weights, for `quantize`
  // First joins each weight with the tensors that hold its scales. That happens unasked before
  // `apply` and a change of runtime or type.
  bool lift = false;
};

ZT_API Source transform(const Source& source, const Transforms& transforms);

// Refuses what transform() would for any source, such as a bad regex, before a file is opened.
ZT_API void validate(const Transforms& transforms, const Context& context = {});

}  // namespace zt
