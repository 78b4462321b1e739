// FNV-1a digests of ggml's results, written by known_answers.py.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

// clang-format off
inline const std::map<std::string_view, std::uint64_t> encoded_by_ggml = {
    {"q4_0", 0x7346bb260d78e69f},
    {"q4_1", 0xa4c7abc9008f7810},
    {"q5_0", 0x6b681bf8b8ba38ca},
    {"q5_1", 0xd9ceed83e35fe271},
    {"q8_0", 0x1a4af035385c982e},
    {"q2_k", 0x2699790f68838eab},
    {"q3_k", 0xac49b17689640053},
    {"q4_k", 0xc0180b012daaf342},
    {"q5_k", 0xf887befffc4fc9f1},
    {"q6_k", 0x6432e5b329c19279},
    {"iq4_nl", 0xcaf520765146a2a3},
    {"iq4_xs", 0xebc60497313aca42},
    {"mxfp4", 0x1968a929429e8c62},
};
inline const std::map<std::string_view, std::uint64_t> decoded_by_ggml = {
    {"q4_0", 0xad08c876a6bdef85},
    {"q4_1", 0x12eb679d38b712a5},
    {"q5_0", 0x0323d25b39c88fbe},
    {"q5_1", 0xac1d6c1f93134edf},
    {"q8_0", 0xee75daac511a0461},
    {"q2_k", 0xbdc89a6bd557583b},
    {"q3_k", 0xeaf31d86a09376d5},
    {"q4_k", 0x82bc9aa8c193e4ff},
    {"q5_k", 0xd4b1407071879ad4},
    {"q6_k", 0x34113ca83de7e725},
    {"iq4_nl", 0x2d214450c2fea226},
    {"iq4_xs", 0x5756fbbf45cc4858},
    {"mxfp4", 0x2918ca962cd8b8cc},
    {"iq2_xxs", 0xca2492ab7571323e},
    {"iq2_xs", 0x6d539c5c784cc4ba},
    {"iq3_xxs", 0xd0e106ba49cf4d53},
    {"iq1_s", 0x9256f88f2ed03e21},
    {"iq3_s", 0x4e0c8ab7a6228e7b},
    {"iq2_s", 0x8414390e05c57f4d},
    {"iq1_m", 0xcffe15a838a4cb7d},
    {"tq1_0", 0xc76e2844a67ae1fe},
    {"tq2_0", 0xecf45a8532c63cf4},
    {"nvfp4", 0xd55c2a48dcbfe1ef},
    {"q1_0", 0x0365d025b7e95325},
};
// clang-format on
