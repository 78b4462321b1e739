// Which type each recipe gives each tensor, as llama-quantize chooses.
// docs/recipes.md says the same in words.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace zt::llama_cpp::recipes {

struct Recipe {
  const char* name;
  std::uint32_t file_type;
  std::string_view type;  // of a matrix that no rule matches
};

// A model that is simply of one type has the file type of the recipe of that name, or else of the
// last recipe of that type.
inline constexpr auto all = std::to_array<Recipe>({
    {"f32", 0, "f32"},          {"f16", 1, "f16"},          {"bf16", 32, "bf16"},
    {"mxfp4_moe", 38, "mxfp4"}, {"q1_0", 40, "q1_0"},       {"tq1_0", 36, "tq1_0"},
    {"tq2_0", 37, "tq2_0"},     {"iq1_s", 24, "iq1_s"},     {"iq1_m", 31, "iq1_m"},
    {"iq2_xxs", 19, "iq2_xxs"}, {"iq2_xs", 20, "iq2_xs"},   {"iq2_s", 28, "iq2_xs"},
    {"iq2_m", 29, "iq2_s"},     {"iq3_xxs", 23, "iq3_xxs"}, {"iq3_xs", 22, "iq3_s"},
    {"iq3_s", 26, "iq3_s"},     {"iq3_m", 27, "iq3_s"},     {"iq4_nl", 25, "iq4_nl"},
    {"iq4_xs", 30, "iq4_xs"},   {"q2_k_s", 21, "q2_k"},     {"q2_k", 10, "q2_k"},
    {"q3_k_s", 11, "q3_k"},     {"q3_k_l", 13, "q3_k"},     {"q3_k_m", 12, "q3_k"},
    {"q4_k_s", 14, "q4_k"},     {"q4_k_m", 15, "q4_k"},     {"q5_k_s", 16, "q5_k"},
    {"q5_k_m", 17, "q5_k"},     {"q6_k", 18, "q6_k"},       {"q4_0", 2, "q4_0"},
    {"q4_1", 3, "q4_1"},        {"q5_0", 8, "q5_0"},        {"q5_1", 9, "q5_1"},
    {"q8_0", 7, "q8_0"},
});

enum Role : std::uint8_t {
  Any,
  Output,
  Embedding,
  AttnV,
  AttnK,
  AttnQ,
  AttnOutput,
  FfnUp,
  FfnGate,
  FfnDown,
  Other
};

// A matrix, and what the rules ask about its model.
struct Matrix {
  Role role = Other;
  std::uint64_t ordinal = 0;  // its position among the `count` of its role, from the first layer
  std::uint64_t index = 0;    // the same, but its layer for a feed-forward matrix among experts
  std::uint64_t count = 0;
  bool stacked = false;     // it holds several experts
  bool odd_rows = false;    // they are no multiple of 256
  bool unweighted = false;  // the model has no importance matrix
  bool falcon = false;
  std::uint64_t experts = 0;
  bool grouped_queries = false;  // four or more query heads share each key and value head
  bool size_70b = false;
};

constexpr bool always(const Matrix& /*at*/) { return true; }
constexpr bool stacked(const Matrix& at) { return at.stacked; }
constexpr bool falcon(const Matrix& at) { return at.falcon; }
constexpr bool eight_experts(const Matrix& at) { return at.experts == 8; }
constexpr bool many_experts(const Matrix& at) { return at.experts >= 4; }
constexpr bool odd_rows(const Matrix& at) { return at.odd_rows; }
constexpr bool unweighted(const Matrix& at) { return at.unweighted; }
constexpr bool weighted(const Matrix& at) { return !at.unweighted; }
constexpr bool grouped_queries(const Matrix& at) { return at.grouped_queries; }
constexpr bool size_70b(const Matrix& at) { return at.size_70b; }
constexpr bool first_two(const Matrix& at) { return at.index < 2; }
constexpr bool first_four(const Matrix& at) { return at.index < 4; }
constexpr bool first_eighth(const Matrix& at) { return at.index < at.count / 8; }
constexpr bool first_sixteenth(const Matrix& at) { return at.index < at.count / 16; }
constexpr bool first_counted(const Matrix& at) { return at.ordinal < at.count / 8; }
constexpr bool middle(const Matrix& at) { return !first_eighth(at) && at.index < 7 * at.count / 8; }
// The first and last eighth, and every third between.
constexpr bool sensitive(const Matrix& at) {
  return !middle(at) || (at.index - at.count / 8) % 3 == 2;
}

// As a rule's type: the recipe's own.
inline constexpr std::string_view usual;

struct Rule {
  Role role;
  std::string_view recipes;  // globs, with a space between them; empty for all
  bool (*when)(const Matrix&);
  std::string_view type;
  bool (*and_when)(const Matrix&) = always;
};

// The first rule that matches gives the type.
// clang-format off
inline constexpr auto rules = std::to_array<Rule>({
    {Any,        "f32 f16 bf16",                     always,          usual},

    {Output,     "q8_0 mxfp4_moe",                   always,          "q8_0"},
    {Output,     "",                                 falcon,          "q8_0"},
    {Output,     "iq[12]_* iq3_xxs",                 odd_rows,        "q8_0"},
    {Output,     "iq[12]_* iq3_xxs",                 always,          "q5_k"},
    {Output,     "",                                 always,          "q6_k"},

    {Any,        "mxfp4_moe",                        stacked,         "mxfp4"},
    {Any,        "mxfp4_moe",                        always,          "q8_0"},

    {Embedding,  "iq2_s iq2_m iq3_xxs",              always,          "iq3_s"},
    {Embedding,  "iq[12]_*",                         always,          "q2_k"},
    {Embedding,  "tq1_0 tq2_0",                      always,          "q4_k"},

    {AttnV,      "iq[12]_*",                         grouped_queries, "q4_k"},
    {AttnV,      "iq[12]_*",                         many_experts,    "q4_k"},
    {AttnV,      "iq2_s iq2_m",                      always,          "iq3_s"},
    {AttnV,      "iq[12]_*",                         always,          "q2_k"},
    {AttnK,      "iq[12]_*",                         eight_experts,   "q4_k"},
    {FfnDown,    "iq2_s iq2_m",                      first_counted,   "iq3_s"},
    {FfnDown,    "iq[12]_*",                         first_counted,   "q2_k"},
    {AttnOutput, "iq[12]_*",                         eight_experts,   "q5_k"},
    {AttnOutput, "iq1_*",                            always,          "iq2_xxs"},
    {AttnOutput, "iq2_s iq2_m",                      always,          "iq3_s"},

    {AttnV,      "",                                 eight_experts,   "q8_0"},
    {AttnV,      "q4_k_m q5_k_m",                    sensitive,       "q6_k"},
    {AttnV,      "q2_k q[34]_k_* iq3_m",             size_70b,        "q5_k"},
    {AttnV,      "q2_k_s iq3_*",                     size_70b,        "q5_k", grouped_queries},
    {AttnV,      "q2_k* iq3_*",                      grouped_queries, "q4_k"},
    {AttnV,      "q2_k",                             always,          "q3_k"},
    {AttnV,      "iq3_xxs",                          unweighted,      "iq3_s"},
    {AttnV,      "q3_k_m",                           first_two,       "q5_k"},
    {AttnV,      "q3_k_m iq3_m",                     always,          "q4_k"},
    {AttnV,      "q3_k_l",                           always,          "q5_k"},
    {AttnV,      "q4_k_s",                           first_four,      "q5_k"},
    {AttnV,      "iq4_*",                            grouped_queries, "q5_k"},

    {AttnK,      "",                                 eight_experts,   "q8_0"},
    {AttnK,      "iq3_xxs",                          always,          "iq2_s"},
    {AttnK,      "iq3_xs",                           always,          "iq3_xxs"},
    {AttnQ,      "iq3_xxs",                          always,          "iq2_s"},
    {AttnQ,      "iq3_xs",                           always,          "iq3_xxs"},

    {AttnOutput, "q3_k_l",                           falcon,          "q4_k"},
    {AttnOutput, "",                                 falcon,          usual},
    {AttnOutput, "q2_k q[34]_k_[sm] iq[34]_*",       eight_experts,   "q5_k"},
    {AttnOutput, "",                                 eight_experts,   usual},
    {AttnOutput, "q2_k",                             always,          "q3_k"},
    {AttnOutput, "iq3_xxs",                          always,          "iq3_s"},
    {AttnOutput, "q3_k_m iq3_m",                     always,          "q4_k"},
    {AttnOutput, "q3_k_l",                           always,          "q5_k"},

    {FfnUp,      "iq3_xs",                           middle,          "iq3_xxs"},
    {FfnGate,    "iq3_xs",                           middle,          "iq3_xxs"},

    {FfnDown,    "q2_k",                             always,          "q3_k"},
    {FfnDown,    "q2_k_s iq3_m",                     first_eighth,    "q4_k"},
    {FfnDown,    "iq3_xxs",                          first_eighth,    "q4_k", unweighted},
    {FfnDown,    "iq3_xxs",                          unweighted,      "q3_k"},
    {FfnDown,    "iq3_m",                            sensitive,       "q4_k", eight_experts},
    {FfnDown,    "q3_k_m",                           first_sixteenth, "q5_k"},
    {FfnDown,    "q3_k_m",                           sensitive,       "q4_k"},
    {FfnDown,    "q3_k_m",                           falcon,          "q3_k"},
    {FfnDown,    "q3_k_m",                           always,          "q4_k"},
    {FfnDown,    "q3_k_l q4_k_s",                    falcon,          "q4_k"},
    {FfnDown,    "q3_k_l",                           always,          "q5_k"},
    {FfnDown,    "q4_k_s",                           first_eighth,    "q5_k"},
    {FfnDown,    "iq4_*",                            first_eighth,    "q5_k", unweighted},
    {FfnDown,    "q4_k_m",                           first_sixteenth, "q6_k"},
    {FfnDown,    "q4_k_m",                           sensitive,       "q5_k", falcon},
    {FfnDown,    "q4_k_m q5_k_m",                    sensitive,       "q6_k"},
    {FfnDown,    "q4_0",                             first_eighth,    "q4_1", weighted},
    {FfnDown,    "q5_0",                             first_eighth,    "q5_1", weighted},
});
// clang-format on

// For rows that are no multiple of a type's block. Rows that are no multiple of 32 become f16.
struct Fallback {
  std::string_view types;
  std::uint64_t block;
  std::string_view instead;
};

inline constexpr auto fallbacks = std::to_array<Fallback>({
    {"iq[123]_* iq4_xs", 256, "iq4_nl"},
    {"q2_k q3_k tq1_0 tq2_0", 256, "q4_0"},
    {"q1_0", 128, "q4_0"},
    {"q4_k", 256, "q5_0"},
    {"q5_k", 256, "q5_1"},
    {"q6_k", 256, "q8_0"},
});

// Without importance weights these ruin any matrix but the embeddings and the output.
constexpr bool needs_importance(std::string_view recipe, std::string_view type) {
  return type.starts_with("iq1_") || type.starts_with("iq2_") || type == "iq3_xxs" ||
         (recipe == "q2_k_s" && type == "q2_k");
}

struct Naming {
  std::string_view glob;
  Role role;
};

// The first that matches. Without an output.weight, the token embedding is the output too.
inline constexpr auto namings = std::to_array<Naming>({
    {"output.weight", Output},
    {"token_embd.weight", Embedding},
    {"per_layer_token_embd.weight", Embedding},
    {"*attn_v.weight*", AttnV},
    {"*attn_qkv.weight*", AttnV},
    {"*attn_kv_b.weight*", AttnV},
    {"*attn_k.weight*", AttnK},
    {"*attn_q.weight*", AttnQ},
    {"*attn_output.weight*", AttnOutput},
    {"*ffn_up*", FfnUp},
    {"*ffn_gate*", FfnGate},
    {"*ffn_down*", FfnDown},
});

// Matrices that are left as they are, being small or read by operations that take no blocks.
inline constexpr auto left_alone = std::to_array<std::string_view>({
    "position_embd.weight",
    "token_types.weight",
    "*_norm.weight*",
    "*ffn_gate_inp.weight*",
    "*altup*",
    "*laurel*",
    "*per_layer_model_proj*",
    "*ssm_conv1d*",
    "*shortconv.conv.weight*",
    "*time_mix_first.weight*",
    "*time_mix_[wva][012].weight*",
    "*time_mix_g[12].weight*",
    "*time_mix_decay_w[12].weight*",
    "*time_mix_lerp_fused.weight*",
    "*attn_rel_b.weight*",
    "*.position_embd*",
    "*sam.pos_embd*",
    "*sam.neck.*",
    "*sam.net_*",
    "*.rel_pos*",
    "*.patch_embd*",
    "*.patch_merger*",
});

}  // namespace zt::llama_cpp::recipes
