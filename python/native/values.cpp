#include "values.hpp"

#include "zt/error.hpp"

namespace zt::python {
namespace {

nb::object owned(PyObject* object) {
  if (object == nullptr) {
    nb::raise_python_error();
  }
  return nb::steal(object);
}

nb::object to_int(const Value& value) {
  // The complement of the bits also serves below -2^63.
  return value.negative() ? ~nb::int_(~value.bits()) : nb::int_(value.bits());
}

// A map's key may be an array.
nb::object to_key(const Value& value) {
  nb::object key = to_python(value);
  return value.is_array() ? nb::tuple(key) : key;
}

Value to_integer(nb::handle object) {
  const bool negative = object < nb::int_(0);
  std::uint64_t bits = 0;
  if (!nb::try_cast(negative ? ~object : nb::borrow(object), bits)) {
    throw nb::value_error("an attribute's integer must fit in 64 bits");
  }
  return Value::from_bits(Value::Kind::Integer, negative ? ~bits : bits, negative);
}

}  // namespace

nb::str to_str(std::string_view text) {
  return nb::borrow<nb::str>(
      owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape")));
}

std::string to_text(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(
      owned(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

nb::object to_python(const Value& value) {
  if (value.is_map()) {
    nb::dict map;
    for (const auto& [key, item] : value.entries()) {
      map[to_key(key)] = to_python(item);
    }
    return map;
  }
  if (value.is_array()) {
    nb::list items;
    for (std::size_t i = 0; i < value.size(); ++i) {
      items.append(to_python(value.item(i)));
    }
    return items;
  }
  if (const auto text = value.as_text()) {
    return value.is_text() ? nb::object(to_str(*text)) : nb::bytes(text->data(), text->size());
  }
  if (const auto truth = value.as_bool()) {
    return nb::bool_(*truth);
  }
  if (value.is_float()) {
    return nb::float_(*value.as_double());
  }
  return value.is_integer() ? to_int(value) : nb::none();
}

Value to_value(nb::handle object, std::uint64_t depth_left) {
  if (depth_left == 0) {
    throw Error(ErrorKind::LimitExceeded, "the attributes are nested past the limit depth");
  }
  if (object.is_none()) {
    return {};
  }
  if (nb::isinstance<nb::bool_>(object)) {
    return Value::boolean(nb::cast<bool>(object));
  }
  if (nb::isinstance<nb::int_>(object)) {
    return to_integer(object);
  }
  if (nb::isinstance<nb::float_>(object)) {
    return Value::real(PyFloat_AsDouble(object.ptr()));
  }
  if (nb::isinstance<nb::str>(object)) {
    return to_text(object);
  }
  if (nb::isinstance<nb::bytes>(object)) {
    const auto bytes = nb::borrow<nb::bytes>(object);
    return Value::bytes(std::as_bytes(std::span(bytes.c_str(), bytes.size())));
  }
  if (nb::isinstance<nb::dict>(object)) {
    std::vector<Value::Entry> entries;
    for (const auto& [key, item] : nb::borrow<nb::dict>(object)) {
      entries.emplace_back(to_value(key, depth_left - 1), to_value(item, depth_left - 1));
    }
    return Value::map(std::move(entries));
  }
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) {
    std::vector<Value> items;
    for (const nb::handle item : object) {
      items.push_back(to_value(item, depth_left - 1));
    }
    return Value::array(std::move(items));
  }
  if (nb::hasattr(object, "tolist")) {
    return to_value(object.attr("tolist")(), depth_left - 1);
  }
  nb::raise_type_error("an attribute cannot be a %s", nb::inst_name(object).c_str());
}

}  // namespace zt::python
