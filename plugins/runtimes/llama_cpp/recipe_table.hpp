// Which type each recipe gives each tensor, as llama-quantize chooses without an importance matrix.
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

// The last recipe of a type gives the file type of a model that is simply of that type.
inline constexpr auto all = std::to_array<Recipe>({
    {"mxfp4_moe", 38, "mxfp4"},
    {"q2_k", 10, "q2_k"},
    {"q3_k_s", 11, "q3_k"},
    {"q3_k_l", 13, "q3_k"},
    {"q3_k_m", 12, "q3_k"},
    {"q4_k_s", 14, "q4_k"},
    {"q4_k_m", 15, "q4_k"},
    {"q5_k_s", 16, "q5_k"},
    {"q5_k_m", 17, "q5_k"},
    {"q6_k", 18, "q6_k"},
    {"q4_0", 2, "q4_0"},
    {"q4_1", 3, "q4_1"},
    {"q5_0", 8, "q5_0"},
    {"q5_1", 9, "q5_1"},
    {"q8_0", 7, "q8_0"},
    {"iq4_nl", 25, "iq4_nl"},
    {"iq4_xs", 30, "iq4_xs"},
});

enum Role : std::uint8_t { Any, Output, AttnV, AttnK, AttnOutput, FfnDown, Other };

// A matrix, and what the rules ask about its model.
struct Matrix {
  Role role = Other;
  std::uint64_t index = 0;  // its position among the `count` of its role, from the first layer
  std::uint64_t count = 0;
  bool stacked = false;  // it holds several experts
  bool falcon = false;
  bool eight_experts = false;
  bool grouped_queries = false;  // four or more query heads share each key and value head
  bool size_70b = false;
};

constexpr bool always(const Matrix& /*at*/) { return true; }
constexpr bool stacked(const Matrix& at) { return at.stacked; }
constexpr bool falcon(const Matrix& at) { return at.falcon; }
constexpr bool eight_experts(const Matrix& at) { return at.eight_experts; }
constexpr bool grouped_queries(const Matrix& at) { return at.grouped_queries; }
constexpr bool size_70b(const Matrix& at) { return at.size_70b; }
constexpr bool first_two(const Matrix& at) { return at.index < 2; }
constexpr bool first_four(const Matrix& at) { return at.index < 4; }
constexpr bool first_eighth(const Matrix& at) { return at.index < at.count / 8; }
constexpr bool first_sixteenth(const Matrix& at) { return at.index < at.count / 16; }
// The first and last eighth, and every third between.
constexpr bool sensitive(const Matrix& at) {
  return first_eighth(at) || at.index >= 7 * at.count / 8 || (at.index - at.count / 8) % 3 == 2;
}

struct Rule {
  Role role;
  std::string_view recipes;  // with a space between them; empty for all
  bool (*when)(const Matrix&);
  std::string_view type;
  bool (*and_when)(const Matrix&) = always;
};

// The first rule that matches gives the type.
// clang-format off
inline constexpr auto rules = std::to_array<Rule>({
    {Output,     "q8_0 mxfp4_moe",                   always,          "q8_0"},
    {Output,     "",                                 falcon,          "q8_0"},
    {Output,     "",                                 always,          "q6_k"},

    {Any,        "mxfp4_moe",                        stacked,         "mxfp4"},
    {Any,        "mxfp4_moe",                        always,          "q8_0"},

    {AttnK,      "",                                 eight_experts,   "q8_0"},
    {AttnV,      "",                                 eight_experts,   "q8_0"},
    {AttnV,      "q4_k_m q5_k_m",                    sensitive,       "q6_k"},
    {AttnV,      "q2_k q3_k_s q3_k_m q4_k_s q4_k_m", size_70b,        "q5_k"},
    {AttnV,      "q2_k",                             grouped_queries, "q4_k"},
    {AttnV,      "q2_k",                             always,          "q3_k"},
    {AttnV,      "q3_k_m",                           first_two,       "q5_k"},
    {AttnV,      "q3_k_m",                           always,          "q4_k"},
    {AttnV,      "q3_k_l",                           always,          "q5_k"},
    {AttnV,      "q4_k_s",                           first_four,      "q5_k"},
    {AttnV,      "iq4_nl iq4_xs",                    grouped_queries, "q5_k"},

    {AttnOutput, "q2_k",                             falcon,          "q2_k"},
    {AttnOutput, "q3_k_m",                           falcon,          "q3_k"},
    {AttnOutput, "q3_k_l",                           falcon,          "q4_k"},
    {AttnOutput, "q2_k q3_k_s q3_k_m q4_k_s q4_k_m", eight_experts,   "q5_k"},
    {AttnOutput, "iq4_nl iq4_xs",                    eight_experts,   "q5_k"},
    {AttnOutput, "q3_k_l",                           eight_experts,   "q3_k"},
    {AttnOutput, "q2_k",                             always,          "q3_k"},
    {AttnOutput, "q3_k_m",                           always,          "q4_k"},
    {AttnOutput, "q3_k_l",                           always,          "q5_k"},

    {FfnDown,    "q2_k",                             always,          "q3_k"},
    {FfnDown,    "q3_k_m",                           first_sixteenth, "q5_k"},
    {FfnDown,    "q3_k_m",                           sensitive,       "q4_k"},
    {FfnDown,    "q3_k_m",                           falcon,          "q3_k"},
    {FfnDown,    "q3_k_m",                           always,          "q4_k"},
    {FfnDown,    "q3_k_l q4_k_s",                    falcon,          "q4_k"},
    {FfnDown,    "q3_k_l",                           always,          "q5_k"},
    {FfnDown,    "q4_k_s iq4_nl iq4_xs",             first_eighth,    "q5_k"},
    {FfnDown,    "q4_k_m",                           first_sixteenth, "q6_k"},
    {FfnDown,    "q4_k_m",                           sensitive,       "q5_k", falcon},
    {FfnDown,    "q4_k_m q5_k_m",                    sensitive,       "q6_k"},
});
// clang-format on

// For rows that are no multiple of 256. Rows that are no multiple of 32 either become f16.
struct Fallback {
  std::string_view type;
  std::string_view instead;
};

inline constexpr auto fallbacks = std::to_array<Fallback>({
    {"q2_k", "q4_0"},
    {"q3_k", "q4_0"},
    {"q4_k", "q5_0"},
    {"q5_k", "q5_1"},
    {"q6_k", "q8_0"},
    {"iq4_xs", "iq4_nl"},
});

struct Naming {
  std::string_view glob;
  Role role;
};

// The first that matches. Without an output.weight, the token embedding is the output too.
inline constexpr auto namings = std::to_array<Naming>({
    {"output.weight", Output},
    {"*attn_v.weight*", AttnV},
    {"*attn_qkv.weight*", AttnV},
    {"*attn_kv_b.weight*", AttnV},
    {"*attn_k.weight*", AttnK},
    {"*attn_output.weight*", AttnOutput},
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
