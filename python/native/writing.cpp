#include "writing.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>

#include "commands/commands.hpp"
#include "reading.hpp"
#include "values.hpp"

namespace zt::python {
namespace {

using ByteArray = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;

// For an array that is strided, byte-swapped or on a device: Python packs each range.
class PackingReader final : public Reader {
 public:
  PackingReader(Call& call, nb::handle pack) : call_(call), pack_(pack) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    call_.call_back([&] {
      const auto bytes = nb::cast<ByteArray>(pack_(offset, out.size()));
      std::ranges::copy(std::as_bytes(std::span(bytes.data(), bytes.size())), out.begin());
    });
  }

 private:
  Call& call_;
  nb::handle pack_;
};

// Of (shape, dtype, type, length, bytes or a function that packs them), which must outlive it.
TensorInfo dense_tensor(Call& call, const nb::tuple& fields) {
  PartInfo part{.dtype = *parse_dtype(to_text(fields[1])),
                .type = to_text(fields[2]),
                .length = nb::cast<std::uint64_t>(fields[3])};
  if (nb::isinstance<nb::callable>(fields[4])) {
    part.reader = std::make_shared<PackingReader>(call, fields[4]);
  } else {
    const auto bytes = nb::cast<ByteArray>(fields[4], false);
    part.location = {Store::from_memory(std::as_bytes(std::span(bytes.data(), bytes.size()))), 0,
                     part.length};
  }
  TensorInfo tensor{.parts = {std::move(part)}};
  for (const nb::handle extent : fields[0]) {
    tensor.shape.push_back(nb::cast<std::uint64_t>(extent));
  }
  return tensor;
}

Catalog catalog_of(Call& call, const nb::dict& tensors, nb::handle attributes) {
  const cli::Request& request = call.request();
  Catalog catalog{.path = request.operands[0],
                  .attributes = to_value(attributes, request.context.limits.depth + 1)};
  for (const auto& [name, tensor] : tensors) {
    if (nb::isinstance<OpenTensor>(tensor)) {
      const auto& open = nb::cast<const OpenTensor&>(tensor);
      catalog.tensors.push_back(open.tensor.info());
      catalog.tensors.back().origin = {};
      catalog.views |= open.of.source.catalog().views;
      for (const auto& files : open.of.source.catalog().input_files) {
        if (std::ranges::count(catalog.input_files, files) == 0) {
          catalog.input_files.push_back(files);
        }
      }
    } else {
      catalog.tensors.push_back(dense_tensor(call, nb::borrow<nb::tuple>(tensor)));
    }
    catalog.tensors.back().name = to_text(name);
  }
  return catalog;
}

nb::object save(const nb::list& words, const nb::list& plugin_folders, nb::object progress,
                const nb::dict& tensors, const nb::dict& attributes) {
  Call call(words, plugin_folders, std::move(progress));
  Catalog catalog = catalog_of(call, tensors, attributes);
  const cli::Request& request = call.request();
  call.run([&] {
    cli::write_output(request,
                      transform_for(Source(std::move(catalog), request.context), request.transforms,
                                    request.operands.back(), request.writing));
  });
  return to_python(call.result());
}

class Conversion {
 public:
  Conversion(const nb::list& words, const nb::list& plugin_folders, nb::object progress)
      : call_(words, plugin_folders, std::move(progress)) {
    const cli::Request& request = call_.request();
    const std::string& target = request.operands.back();
    call_.run([&] {
      plan_.emplace(
          transform_for(cli::open_inputs(request), request.transforms, target, request.writing),
          target, request.writing);
    });
  }

  nb::str fingerprint() const { return to_str(plan_->fingerprint()); }
  nb::object report() const {
    return to_python(cli::describe_report(plan_->report(), call_.request()));
  }

  nb::object write(std::size_t file) {
    Value receipt;
    call_.run([&] { receipt = plan_->write(file); });
    return to_python(receipt);
  }

  nb::object publish(const nb::list& receipts) {
    const std::vector<Value> values = to_values(receipts);
    ConvertReport report;
    call_.run([&] { report = plan_->publish(values); });
    return to_python(cli::describe_report(report, call_.request()));
  }

  void discard(const nb::list& receipts) {
    const std::vector<Value> values = to_values(receipts);
    const nb::gil_scoped_release released;
    plan_->discard(values);
  }

 private:
  static std::vector<Value> to_values(const nb::list& list) {
    std::vector<Value> values;
    for (const nb::handle item : list) {
      values.push_back(to_value(item, Limits().depth));
    }
    return values;
  }

  Call call_;
  std::optional<Plan> plan_;
};

}  // namespace

void bind_writing(nb::module_& module) {
  module.def("save", save, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  nb::class_<Conversion>(module, "Plan")
      .def(nb::init<const nb::list&, const nb::list&, nb::object>(), nb::arg(), nb::arg(),
           nb::arg() = nb::none())
      .def("fingerprint", &Conversion::fingerprint)
      .def("report", &Conversion::report)
      .def("write", &Conversion::write)
      .def("publish", &Conversion::publish)
      .def("discard", &Conversion::discard);
}

}  // namespace zt::python
