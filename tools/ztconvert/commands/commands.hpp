// One function for each command.
#pragma once

#include "display.hpp"
#include "request.hpp"

namespace zt::cli {

enum class Status : std::uint8_t { Success = 0, Failure = 1, Usage = 2 };

Status run_convert(const Request& request);
Status run_ls(const Request& request);
Status run_info(const Request& request);
Status run_cat(const Request& request);
Status run_stats(const Request& request);
Status run_verify(const Request& request);
Status run_id(const Request& request);
Status run_diff(const Request& request);
Status run_experts(const Request& request);
Status run_log(const Request& request);
Status run_tag(const Request& request);
Status run_prune(const Request& request);
Status run_plugins(const Request& request);

// All operands but the last, as one source.
Source open_inputs(const Request& request);
// What `convert --json` prints.
Value describe_report(const ConvertReport& report, const Request& request);
// Whether the elements are the values, whatever side tensors the model has.
bool cannot_be_codes(const TensorInfo& tensor);
// Writes `source` to the last operand, and says what was written.
Status write_output(const Request& request, const Source& source);

}  // namespace zt::cli
