#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "commands/commands.hpp"
#include "zt/stream.hpp"

namespace zt::cli {
namespace {

// Sums are wide enough for the squares of any double.
struct Statistics {
  template <class Number>
  void add(std::span<const Number> values) {
    using Sum = std::conditional_t<std::is_same_v<Number, float>, double, long double>;
    Sum run = 0;
    Sum run_of_squares = 0;
    for (const Number value : values) {
      if (std::isfinite(value)) {
        min = std::min<double>(min, value);
        max = std::max<double>(max, value);
        run += value;
        run_of_squares += Sum{value} * value;
      } else {
        ++(std::isnan(value) ? nan : inf);
      }
    }
    count += values.size();
    sum += run;
    squares += run_of_squares;
  }

  // The least, the largest, the mean and the RMS; null where no value is finite.
  std::array<Value, 4> figures() const {
    const auto finite = static_cast<long double>(count - nan - inf);
    if (finite == 0) {
      return {};
    }
    return {Value::real(min), Value::real(max), Value::real(static_cast<double>(sum / finite)),
            Value::real(static_cast<double>(std::sqrt(squares / finite)))};
  }

  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  long double sum = 0;
  long double squares = 0;
  std::uint64_t count = 0;
  std::uint64_t nan = 0;
  std::uint64_t inf = 0;
};

// As f32, a large double would pass for infinity.
void add_doubles(Statistics& found, const Source& source, const std::string& name) {
  std::vector<std::byte> waiting;
  std::vector<double> values;
  stream_bytes(source, name, "data", [&](ByteSpan bytes) {
    waiting.insert(waiting.end(), bytes.begin(), bytes.end());
    values.resize(waiting.size() / sizeof(double));
    const MutableByteSpan whole = std::as_writable_bytes(std::span(values));
    std::copy_n(waiting.begin(), whole.size(), whole.begin());
    waiting.erase(waiting.begin(), waiting.begin() + std::ssize(whole));
    found.add<double>(values);
  });
}

Statistics measure(const Source& source, const TensorInfo& tensor) {
  Statistics found;
  const bool dense =
      tensor.layout == "dense" && !tensor.parts.empty() && tensor.parts[0].type.empty();
  if (dense && tensor.parts[0].dtype == DType::F64) {
    add_doubles(found, source, tensor.name);
    return found;
  }
  try {
    stream_values(source, tensor.name, [&](std::span<const float> values) { found.add(values); });
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::Unsupported && error.remedies().empty()
        ? error.with_remedy("exclude", "GLOB")
        : error;
  }
  return found;
}

}  // namespace

Status run_stats(const Request& request) {
  const Source source = request.open_lifted(request.operands[0]);
  std::vector<Value> rows;
  Table table("<>>>>>>");
  table.add({"Tensor", "Min", "Max", "Mean", "RMS", "NaN", "Inf"});
  bool finite = true;
  for (const Tensor& tensor : source.tensors()) {
    const Statistics found = measure(source, tensor.info());
    const auto [min, max, mean, rms] = found.figures();
    const auto cell = [](const Value& figure) {
      return figure.is_null() ? "-" : fmt::format("{:.6g}", figure.as_double().value_or(0));
    };
    rows.push_back(Value::map({{"name", tensor.name()},
                               {"min", min},
                               {"max", max},
                               {"mean", mean},
                               {"rms", rms},
                               {"nan", Value::integer(found.nan)},
                               {"inf", Value::integer(found.inf)}}));
    table.add({printable(tensor.name()), cell(min), cell(max), cell(mean), cell(rms),
               std::to_string(found.nan), std::to_string(found.inf)});
    finite = finite && found.nan + found.inf == 0;
  }
  if (request.json) {
    request.console.print_json(Value::map({{"tensors", Value::array(std::move(rows))}}));
  } else {
    request.console.print(table.text());
  }
  return finite ? Status::Success : Status::Failure;
}

}  // namespace zt::cli
