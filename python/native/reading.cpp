#include "reading.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <filesystem>

#include "commands/commands.hpp"
#include "private_mapping.hpp"
#include "values.hpp"
#include "zt/analysis.hpp"
#include "zt/stream.hpp"

namespace zt::python {
namespace {

template <class Item>
using Buffer = nb::ndarray<Item, nb::c_contig, nb::device::cpu>;

// Less than this is read before further threads would have started.
constexpr std::size_t least_streamed_bytes = 4U << 20;

// Such an open ends too soon for Ctrl-C to matter, and a thread would add a third to its time.
bool reads_only_a_header(const cli::Request& request) {
  const std::string& path = request.operands[0];
  const auto is_json = [](const cli::Flag& flag) { return flag.syntax->name == "--json"; };
  std::error_code ignored;
  return std::ranges::all_of(request.arguments.flags, is_json) &&
         (path.ends_with(".safetensors") || path.ends_with(".gguf")) &&
         std::filesystem::is_regular_file(path, ignored);
}

OpenSource open_source(const nb::list& words, const nb::list& plugin_folders) {
  const auto call = std::make_shared<Call>(words, plugin_folders, nb::none());
  std::optional<Source> unedited;
  std::optional<Source> source;
  const auto open = [&] {
    unedited = call->request().open_unedited(call->request().operands[0]);
    source = transform(*unedited, call->request().transforms);
  };
  if (reads_only_a_header(call->request())) {
    call->run_briefly(open);
  } else {
    call->run(open);
  }
  return {call, *source, *unedited, std::make_shared<std::optional<Source>>()};
}

Source lift(const OpenSource& self) {
  Transforms lifting = self.call->request().transforms;
  lifting.lift = true;
  const nb::gil_scoped_release released;
  return transform(self.unedited, lifting);
}

// With the scales that it has in side tensors, if any.
OpenTensor lifted(const OpenTensor& self) {
  if (self.tensor.info().layout != "dense" || cli::cannot_be_codes(self.tensor.info())) {
    return self;
  }
  OpenSource of = self.of;
  of.source = *of.lifted ? **of.lifted : lift(of);
  *of.lifted = of.source;
  const std::optional<Tensor> found = of.source.find(self.tensor.name());
  return found ? OpenTensor{of, *found} : self;
}

// Calls `stream` with a function that appends to `out`; or else `read`, if there is little to do.
template <class Item, class Stream, class Read>
void fill(Call& call, std::span<Item> out, bool whole, const Stream& stream, const Read& read) {
  std::atomic<bool> stop = false;
  const auto append = [&](std::span<const Item> piece) {
    if (stop) {
      throw Error(ErrorKind::Cancelled, "interrupted");
    }
    std::ranges::copy(piece, out.begin());
    out = out.subspan(piece.size());
  };
  if (whole && out.size_bytes() >= least_streamed_bytes) {
    run_interruptibly(stop, [&] { stream(append); });
  } else {
    const nb::gil_scoped_release released;
    whole ? stream(append) : read(out);
  }
  call.issue_warnings();
}

void read_bytes(const OpenTensor& self, std::size_t index, std::uint64_t offset,
                const Buffer<std::uint8_t>& out) {
  const Part part = self.tensor.parts().at(index);
  fill(
      *self.of.call, std::as_writable_bytes(std::span(out.data(), out.size())),
      offset == 0 && out.size() == part.info().length,
      [&](const auto& append) {
        stream_bytes(self.of.source, self.tensor.name(), part.info().name, append);
      },
      [&](MutableByteSpan bytes) { part.read(offset, bytes); });
}

void read_values(const OpenTensor& self, std::uint64_t first_row, const Buffer<float>& out) {
  std::uint64_t elements = 1;
  for (const std::uint64_t extent : self.tensor.shape()) {
    elements *= extent;
  }
  fill(
      *self.of.call, std::span(out.data(), out.size()), first_row == 0 && out.size() == elements,
      [&](const auto& append) { stream_values(self.of.source, self.tensor.name(), append); },
      [&](std::span<float> values) { self.tensor.read_rows(first_row, values); });
}

// Empty unless the part lies in a file as it is, on a multiple of its storage type's width.
Location mappable_location(const TensorInfo& tensor, std::size_t index) {
  const PartInfo& part = tensor.parts.at(index);
  const bool is_raw = tensor.unreadable.empty() && part.location.store && part.encoding.empty();
  return is_raw && part.location.offset % width(part.dtype) == 0 ? part.location : Location();
}

nb::object map_part(const OpenTensor& self, std::size_t index) {
  const Location location = mappable_location(self.tensor.info(), index);
  std::optional<PrivateView> view = std::move(map_privately({&location, 1})[0]);
  return view ? nb::cast(*std::move(view)) : nb::none();
}

nb::tuple shape_of(const TensorInfo& info) {
  nb::list shape;
  for (const std::uint64_t extent : info.shape) {
    shape.append(extent);
  }
  return nb::tuple(shape);
}

// {name: make(element type, shape, view)} in the file's order, with None for a tensor that is not
// dense or cannot be mapped.
nb::dict map_tensors(const OpenSource& self, const nb::callable& make) {
  const std::vector<TensorInfo>& tensors = self.source.catalog().tensors;
  std::vector<Location> locations(tensors.size());
  std::ranges::transform(tensors, locations.begin(), [](const TensorInfo& info) {
    const bool is_dense = info.layout == "dense" && info.parts.size() == 1;
    return is_dense ? mappable_location(info, 0) : Location();
  });
  std::vector<std::optional<PrivateView>> views = map_privately(locations);

  const nb::dict mapped;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const TensorInfo& info = tensors[index];
    nb::object array = nb::none();
    if (std::optional<PrivateView>& view = views[index]) {
      const PartInfo& part = info.parts[0];
      array = make(to_str(part.type.empty() ? to_string(part.dtype) : std::string_view(part.type)),
                   shape_of(info), *std::move(view));
    }
    mapped[to_str(info.name)] = array;
  }
  return mapped;
}

int export_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  if (!nb::inst_ready(self)) {
    buffer->obj = nullptr;
    PyErr_SetString(PyExc_BufferError, "the view is not initialized");
    return -1;
  }
  const MutableByteSpan bytes = nb::inst_ptr<PrivateView>(self)->bytes();
  return PyBuffer_FillInfo(buffer, self, bytes.data(), std::ssize(bytes), /*readonly=*/0, flags);
}

nb::tuple describe(const OpenTensor& self) {
  const TensorInfo& info = self.tensor.info();
  nb::list parts;
  for (const PartInfo& part : info.parts) {
    parts.append(nb::make_tuple(to_str(part.name), to_str(to_string(part.dtype)), to_str(part.type),
                                part.length, to_str(part.digest)));
  }
  return nb::make_tuple(to_str(info.name), shape_of(info), to_str(info.layout),
                        to_python(info.attributes), parts);
}

nb::list names(const OpenSource& self) {
  nb::list list;
  for (const TensorInfo& tensor : self.source.catalog().tensors) {
    list.append(to_str(tensor.name));
  }
  return list;
}

nb::list attachment_names(const OpenSource& self) {
  nb::list list;
  for (const Attachment& attachment : self.source.catalog().attachments) {
    list.append(to_str(attachment.name));
  }
  return list;
}

nb::bytes read_attachment(const OpenSource& self, std::size_t index) {
  const Location& location = self.source.catalog().attachments.at(index).location;
  nb::bytes bytes(nullptr, location.length);
  {
    const MutableByteSpan out(static_cast<std::byte*>(const_cast<void*>(bytes.data())),
                              location.length);
    const nb::gil_scoped_release released;
    location.store->read(location.offset, out);
  }
  return bytes;
}

// An object with __dlpack__, of the same bytes under another type and shape.
nb::object as_dlpack(const Buffer<std::uint8_t>& bytes, const nb::tuple& shape, std::uint8_t code,
                     std::uint8_t bits, std::uint16_t lanes) {
  std::vector<std::size_t> extents;
  for (const nb::handle extent : shape) {
    extents.push_back(nb::cast<std::size_t>(extent));
  }
  const nb::capsule owner(new Buffer<std::uint8_t>(bytes), [](void* held) noexcept {
    delete static_cast<Buffer<std::uint8_t>*>(held);
  });
  return nb::ndarray<nb::array_api>(bytes.data(), extents.size(), extents.data(), owner, nullptr,
                                    {code, bits, lanes}, nb::device::cpu::value)
      .cast();
}

}  // namespace

void bind_reading(nb::module_& module) {
  const PyType_Slot buffer_slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_buffer)},
                                      {}};
  const nb::class_<PrivateView> view(module, "View", nb::type_slots(buffer_slots));
  nb::class_<OpenTensor>(module, "Tensor")
      .def("describe", describe)
      .def("lifted", lifted)
      .def("map", map_part)
      .def("read_bytes", read_bytes)
      .def("read_values", read_values);
  nb::class_<OpenSource>(module, "Source")
      .def("format", [](const OpenSource& self) { return to_str(self.source.catalog().format); })
      .def("path", [](const OpenSource& self) { return to_str(self.source.catalog().path); })
      .def("attributes",
           [](const OpenSource& self) { return to_python(self.source.catalog().attributes); })
      .def("hyperparameters",
           [](const OpenSource& self) { return to_python(hyperparameters(self.source)); })
      .def("names", names)
      .def("map_tensors", map_tensors)
      .def("tensor",
           [](const OpenSource& self, const nb::str& name) {
             return OpenTensor{self, self.source.tensor(to_text(name))};
           })
      .def("attachment_names", attachment_names)
      .def("read_attachment", read_attachment);
  module.def("open", open_source);
  module.def("as_dlpack", as_dlpack);
}

}  // namespace zt::python
