#include <algorithm>
#include <filesystem>

#include "commands/commands.hpp"
#include "commands/diff_summary.hpp"

namespace zt::cli {
namespace {

Value describe(const Difference& difference) {
  const auto& error = difference.error;
  return Value::map({{"subject", to_string(difference.subject)},
                     {"name", difference.name},
                     {"aspect", difference.aspect},
                     {"detail", printable(difference.detail)},
                     {"max_error", error ? Value::real(error->max) : Value()},
                     {"rms_error", error ? Value::real(error->rms) : Value()}});
}

std::string line(const Difference& difference) {
  const auto& error = difference.error;
  return fmt::format(
      "{} {}: {}{}\n", to_string(difference.subject), printable(difference.name),
      printable(difference.detail),
      error ? fmt::format("; max error {:.6g}, RMS error {:.6g}", error->max, error->rms) : "");
}

bool is_same_place(const std::string& a, const std::string& b) {
  std::error_code error;
  return a == b || std::filesystem::equivalent(a, b, error);
}

// An input as it is stored, and with each weight joined to its scales.
struct Forms {
  Source stored;
  Source lifted = stored;
  bool differ = false;
};

bool have_same_layouts(const Source& a, const Source& b) {
  const auto key = [](const TensorInfo& tensor) { return std::tie(tensor.name, tensor.layout); };
  return std::ranges::equal(a.catalog().tensors, b.catalog().tensors, {}, key, key);
}

// A selection may match in only one of the forms.
Forms open_forms(const Request& request, const std::string& path, const Transforms& transforms) {
  const Source input = request.open_unedited(path);
  std::string fault;
  const auto attempt = [&](bool lift) -> std::optional<Source> {
    Transforms asked = transforms;
    asked.lift = lift;
    try {
      return transform(input, asked);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      fault = error.what();
      return std::nullopt;
    }
  };
  const std::optional<Source> lifted = transforms.apply.empty() ? attempt(true) : std::nullopt;
  if (!lifted) {
    const Source stored = transform(input, transforms);
    if (!fault.empty()) {
      request.console.warn(fmt::format("its tensors are compared as they are stored: {}", fault));
    }
    return {stored};
  }
  const std::optional<Source> stored = attempt(false);
  return stored && !have_same_layouts(*stored, *lifted) ? Forms{*stored, *lifted, true}
                                                        : Forms{stored.value_or(*lifted)};
}

}  // namespace

Status run_diff(const Request& request) {
  Transforms selection = request.transforms;
  selection.apply.clear();
  selection.runtime = {};
  const Forms first = open_forms(request, request.operands[0], request.transforms);
  const Forms second = open_forms(request, request.operands[1], selection);
  const Source& a = first.lifted;
  const Source& b = second.lifted;
  const auto is_ref = [](const auto& option) { return option.first == "ref"; };
  if (std::ranges::any_of(request.reading.options, is_ref) &&
      is_same_place(a.catalog().root, b.catalog().root)) {
    misuse(
        "-i ref goes to both inputs, so this compares a commit with itself; name each as REPO@REF");
  }
  std::vector<Difference> differences = diff(a, b);
  // Equal values may still be stored with other settings, or other scales for activations.
  if (differences.empty() && first.differ && second.differ) {
    differences = diff(first.stored, second.stored);
  }
  if (request.arguments.has("--summary")) {
    print_summary(request, a, b, differences);
  } else if (request.json) {
    request.console.print_json(Value::map({{"equal", Value::boolean(differences.empty())},
                                           {"differences", array_of(differences, describe)}}));
  } else {
    std::string text;
    for (const Difference& difference : differences) {
      text += line(difference);
    }
    request.console.print(text);
  }
  return differences.empty() ? Status::Success : Status::Failure;
}

}  // namespace zt::cli
