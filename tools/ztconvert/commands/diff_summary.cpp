#include "commands/diff_summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "display.hpp"
#include "zt/stream.hpp"

namespace zt::cli {
namespace {

constexpr std::size_t most_tensors_shown = 10;

// Totals over B's tensors. The squares are over those that could be compared with A's.
struct Totals {
  // The RMS of the error over that of A's values; null if nothing was compared.
  Value relative_error() const {
    if (!compared && unchanged.empty()) {
      return {};
    }
    return Value::real(squares_of_error == 0 ? 0 : std::sqrt(squares_of_error / squares_of_a));
  }
  Value bits_per_weight() const {
    return elements == 0 ? Value() : Value::real(8 * static_cast<double>(bytes) / elements);
  }

  std::uint64_t tensors = 0;
  std::uint64_t bytes = 0;
  double elements = 0;
  bool compared = false;
  double squares_of_error = 0;
  double squares_of_a = 0;
  std::vector<std::string> unchanged;
};

struct TensorError {
  const TensorInfo* tensor;
  double relative;
};

struct Summary {
  Totals all;
  std::map<std::string, Totals> layouts;
  std::vector<TensorError> worst;
  std::vector<std::string> not_compared;  // on one side only, of two shapes, or with no values
};

// 0 for a tensor whose bytes stand for no numbers that we know.
double sum_of_squares(const Source& source, const std::string& name) {
  double sum = 0;
  try {
    stream_values(source, name, [&](std::span<const float> values) {
      for (const double value : values) {
        sum += std::isfinite(value) ? value * value : 0;
      }
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
  }
  return sum;
}

void add_tensor(Summary& summary, const TensorInfo& tensor, const Difference* difference) {
  const double elements = std::accumulate(
      tensor.shape.begin(), tensor.shape.end(), 1.0,
      [](double product, auto extent) { return product * static_cast<double>(extent); });
  Totals& layout = summary.layouts[tensor.layout];
  for (Totals* totals : {&layout, &summary.all}) {
    ++totals->tensors;
    totals->bytes += decoded_size(tensor);
    totals->elements += elements;
  }
  if (difference == nullptr) {
    layout.unchanged.push_back(tensor.name);
  } else if (const auto& error = difference->error) {
    layout.compared = true;
    layout.squares_of_error += error->rms * error->rms * elements;
    layout.squares_of_a += error->rms_of_a * error->rms_of_a * elements;
    if (error->rms != 0) {
      summary.worst.push_back({&tensor, error->rms / error->rms_of_a});
    }
  }
}

Summary summarize(const Source& a, const Source& b, std::span<const Difference> differences) {
  Summary summary;
  std::map<std::string_view, const Difference*> by_name;
  for (const Difference& difference : differences) {
    if (difference.subject == Difference::Subject::Tensor) {
      by_name[difference.name] = &difference;
      if (!difference.error) {
        summary.not_compared.push_back(difference.name);
      }
    }
  }
  for (const Tensor& tensor : b.tensors()) {
    add_tensor(summary, tensor.info(), by_name[tensor.name()]);
  }
  for (auto& [name, layout] : summary.layouts) {
    for (const std::string& tensor : layout.unchanged) {
      layout.squares_of_a += layout.squares_of_error != 0 ? sum_of_squares(a, tensor) : 0;
    }
  }
  std::ranges::stable_sort(summary.worst, std::greater(), &TensorError::relative);
  summary.worst.resize(std::min(summary.worst.size(), most_tensors_shown));
  return summary;
}

Value describe(const Summary& summary, bool equal) {
  const auto layout = [](const auto& entry) {
    const Totals& totals = entry.second;
    return Value::map({{"layout", entry.first},
                       {"tensors", Value::integer(totals.tensors)},
                       {"bytes", Value::integer(totals.bytes)},
                       {"relative_rms_error", totals.relative_error()}});
  };
  const auto tensor = [](const TensorError& error) {
    return Value::map(
        {{"name", error.tensor->name}, {"relative_rms_error", Value::real(error.relative)}});
  };
  return Value::map({{"equal", Value::boolean(equal)},
                     {"layouts", array_of(summary.layouts, layout)},
                     {"worst", array_of(summary.worst, tensor)},
                     {"bits_per_weight", summary.all.bits_per_weight()},
                     {"not_compared", array_of(summary.not_compared, std::identity())}});
}

std::string cell(const Value& figure) {
  return figure.is_null() ? "-" : fmt::format("{:.4g}", figure.as_double().value_or(0));
}

std::string text_of(const Summary& summary, std::size_t other_differences) {
  Table layouts("<>>>>");
  layouts.add({"Layout", "Tensors", "Size", "Bits", "Relative RMS error"});
  for (const auto& [name, totals] : summary.layouts) {
    layouts.add({printable(name), std::to_string(totals.tensors), human_size(totals.bytes),
                 cell(totals.bits_per_weight()), cell(totals.relative_error())});
  }
  Table worst("<<>");
  for (const auto& [tensor, relative] : summary.worst) {
    worst.add({printable(tensor->name), printable(tensor->layout), cell(Value::real(relative))});
  }
  std::string text = fmt::format(
      "{} bits per weight: {}, {}\n\n{}", cell(summary.all.bits_per_weight()),
      counted(summary.all.tensors, "tensor"), human_size(summary.all.bytes), layouts.text());
  if (!worst.empty()) {
    text += "\nThe worst tensors:\n" + worst.text("  ");
  }
  if (!summary.not_compared.empty()) {
    text += fmt::format(
        "\n{} could not be compared, such as '{}'; diff without --summary says why.\n",
        counted(summary.not_compared.size(), "tensor"), printable(summary.not_compared[0]));
  }
  if (summary.not_compared.size() >= summary.all.tensors && summary.all.tensors != 0) {
    text += "If B is for another runtime than A, name it: --for llama.cpp.\n";
  }
  if (other_differences != 0) {
    text +=
        fmt::format("\nAttributes and files have {}.\n", counted(other_differences, "difference"));
  }
  return text;
}

}  // namespace

void print_summary(const Request& request, const Source& a, const Source& b,
                   std::span<const Difference> differences) {
  const Summary summary = summarize(a, b, differences);
  if (request.json) {
    request.console.print_json(describe(summary, differences.empty()));
    return;
  }
  const auto of_tensors =
      std::ranges::count(differences, Difference::Subject::Tensor, &Difference::subject);
  request.console.print(
      text_of(summary, differences.size() - static_cast<std::size_t>(of_tensors)));
}

}  // namespace zt::cli
