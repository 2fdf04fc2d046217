#include "client-lib/python/codec.h"

#include <nanobind/stl/string.h>

#include "fields/encoding.h"
#include "fields/kinds.h"
#include "wire/protocol.h"

namespace txtriage::python {
namespace {

namespace nb = nanobind;
using fields::Kind;

nb::object owned(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

/// A `txtriage.signatures.Field`, laid out for speed.
struct Node {
  explicit Node(nb::handle field)
      : name(field.attr("name")),
        identifier(field.attr("identifier")),
        kind(fields::kind_named(nb::cast<std::string>(field.attr("kind")))),
        record(field.attr("record")) {
    for (const nb::handle one : field.attr("inner")) inner.emplace_back(one);
  }

  nb::str name;
  nb::str identifier;
  Kind kind;
  nb::object record;
  std::vector<Node> inner;
};

/// What is wrong with a value. It gains its path as it is thrown through lists and structs.
struct Fault {
  PyObject* error;
  std::string what;
  std::string path = {};
};

[[noreturn]] void refuse(const char* wanted, nb::handle given) {
  PyErr_Clear();
  const char* type = given.is_none() ? "None" : Py_TYPE(given.ptr())->tp_name;
  throw Fault{PyExc_TypeError, std::string("must be ") + wanted + ", not " + type};
}

[[noreturn]] void refuse_value(std::string what) {
  PyErr_Clear();
  throw Fault{PyExc_ValueError, std::move(what)};
}

struct BoundedSink {
  std::string& encoded;

  void add_bytes(fields::Bytes bytes) {
    if (encoded.size() + bytes.size() > wire::kMaxLongArgumentBytes) {
      refuse_value("takes the arguments past their limit of " +
                   std::to_string(wire::kMaxLongArgumentBytes) + " bytes");
    }
    encoded.append(fields::text_of(bytes));
  }
};

class Encoder {
 public:
  /// As in a call, the first fields may be given in order and the rest by name. Either may be null.
  void add_struct(const Node& node, PyObject* in_order, PyObject* by_name) {
    const std::size_t ordered = in_order != nullptr ? PyTuple_GET_SIZE(in_order) : 0;
    if (ordered > node.inner.size()) {
      throw Fault{PyExc_TypeError, "takes at most " + std::to_string(node.inner.size()) +
                                       " values, not " + std::to_string(ordered)};
    }
    Py_ssize_t unused = by_name != nullptr ? PyDict_GET_SIZE(by_name) : 0;
    for (std::size_t at = 0; at < node.inner.size(); ++at) {
      const Node& field = node.inner[at];
      PyObject* value = at < ordered ? PyTuple_GET_ITEM(in_order, at) : nullptr;
      if (value == nullptr && unused > 0 && (value = look_up(by_name, field)) != nullptr) --unused;
      if (value == nullptr && field.kind != Kind::kOptional) {
        refuse_strays(node, ordered, by_name);
        throw Fault{PyExc_TypeError, "is missing", path_of(field)};
      }
      try {
        add(field, nb::borrow(value != nullptr ? value : Py_None));
      } catch (Fault& fault) {
        fault.path.insert(0, path_of(field));
        throw;
      }
    }
    if (unused > 0) refuse_strays(node, ordered, by_name);
  }

  nb::bytes encoded() const { return nb::bytes(encoded_.data(), encoded_.size()); }

 private:
  static std::string path_of(const Node& field) { return std::string(".") + field.name.c_str(); }

  static PyObject* look_up(PyObject* by_name, const Node& field) {
    PyObject* value = PyDict_GetItem(by_name, field.name.ptr());
    return value != nullptr ? value : PyDict_GetItem(by_name, field.identifier.ptr());
  }

  static void refuse_strays(const Node& node, std::size_t ordered, PyObject* by_name) {
    if (by_name == nullptr) return;
    std::vector<bool> given(ordered, true);
    given.resize(node.inner.size());
    for (const nb::handle key : nb::borrow<nb::dict>(by_name).keys()) {
      const auto field = std::ranges::find_if(node.inner, [&](const Node& one) {
        return key.equal(one.name) || key.equal(one.identifier);
      });
      const bool known = field != node.inner.end();
      if (!known || given[field - node.inner.begin()]) {
        throw Fault{PyExc_TypeError, known ? "is given twice" : "is unknown",
                    std::string(".") + nb::str(key).c_str()};
      }
      given[field - node.inner.begin()] = true;
    }
  }

  void add(const Node& node, const nb::object& value) {
    PyObject* const object = value.ptr();
    switch (node.kind) {
      case Kind::kBool:
        if (!PyBool_Check(object)) refuse("True or False", value);
        return writer_.scalar(object == Py_True);
      case Kind::kF64:
        return add_double(value);
      case Kind::kText:
        if (!PyUnicode_Check(object)) refuse("a str", value);
        return add_string(value);
      case Kind::kBytes:
        return add_string(value);
      case Kind::kOptional:
        writer_.scalar(!value.is_none());
        if (!value.is_none()) add(node.inner.front(), value);
        return;
      case Kind::kList:
        return add_list(node.inner.front(), value);
      case Kind::kStruct:
        if (PyTuple_Check(object)) return add_struct(node, object, nullptr);
        if (!PyDict_Check(object)) refuse("a dict or a tuple", value);
        return add_struct(node, nullptr, object);
      default:
        return fields::with_integer(node.kind, [&]<class T>(T) { add_integer<T>(value); });
    }
  }

  template <class T>
  void add_integer(nb::handle value) {
    if (PyBool_Check(value.ptr()) || PyIndex_Check(value.ptr()) == 0) refuse("an int", value);
    const nb::object whole = owned(PyNumber_Index(value.ptr()));
    if (T number = 0; nb::try_cast(whole, number, false)) return writer_.scalar(number);
    refuse_value("must be from " + std::to_string(std::numeric_limits<T>::min()) + " to " +
                 std::to_string(std::numeric_limits<T>::max()));
  }

  void add_double(nb::handle value) {
    const double number = PyFloat_AsDouble(value.ptr());
    if (PyErr_ExceptionMatches(PyExc_OverflowError) != 0) refuse_value("is too large for a float");
    if (PyErr_Occurred() != nullptr || PyBool_Check(value.ptr())) refuse("a float", value);
    writer_.scalar(number);
  }

  void add_string(nb::handle value) {
    if (PyUnicode_Check(value.ptr())) {
      Py_ssize_t size = 0;
      const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
      if (text == nullptr) refuse_value("holds a surrogate, which UTF-8 cannot");
      return writer_.string(fields::bytes_of({text, static_cast<std::size_t>(size)}), false);
    }
    if (PyObject_CheckBuffer(value.ptr()) == 0) refuse("bytes or a str", value);
    const auto bytes = nb::borrow<nb::bytes>(owned(PyBytes_FromObject(value.ptr())));
    writer_.string(fields::bytes_of({bytes.c_str(), bytes.size()}), false);
  }

  void add_list(const Node& item, nb::handle value) {
    PyObject* const object = value.ptr();
    if (PySequence_Check(object) == 0 || PyUnicode_Check(object) || PyBytes_Check(object)) {
      refuse("a list", value);
    }
    const std::size_t count = nb::len(value);
    writer_.begin_list(count);
    for (std::size_t at = 0; at < count; ++at) {
      try {
        add(item, owned(PySequence_GetItem(object, static_cast<Py_ssize_t>(at))));
      } catch (Fault& fault) {
        fault.path.insert(0, "[" + std::to_string(at) + "]");
        throw;
      }
    }
  }

  std::string encoded_;
  BoundedSink sink_{encoded_};
  fields::CompactWriter<BoundedSink> writer_{sink_};
};

struct Malformed {};

template <class T>
T take(fields::CompactReader& reader) {
  T value{};
  if (!fields::read(reader, value, false)) throw Malformed();
  return value;
}

nb::object take_value(fields::CompactReader& reader, const Node& node) {
  switch (node.kind) {
    case Kind::kBool:
      return nb::bool_(take<bool>(reader));
    case Kind::kF64:
      return nb::float_(take<double>(reader));
    case Kind::kText: {
      const auto text = take<std::string_view>(reader);
      return nb::str(text.data(), text.size());
    }
    case Kind::kBytes: {
      const auto bytes = take<fields::Bytes>(reader);
      return nb::bytes(bytes.data(), bytes.size());
    }
    case Kind::kOptional:
      return take<bool>(reader) ? take_value(reader, node.inner.front()) : nb::none();
    case Kind::kList: {
      nb::list items;
      const auto take_item = [&] {
        items.append(take_value(reader, node.inner.front()));
        return true;
      };
      if (!reader.list(take_item)) throw Malformed();
      return items;
    }
    case Kind::kStruct: {
      // As tuple.__new__ does, since a named tuple's own constructor is written in Python.
      const nb::object values = owned(PyTuple_New(std::ssize(node.inner)));
      for (std::size_t at = 0; at < node.inner.size(); ++at) {
        PyTuple_SET_ITEM(values.ptr(), at, take_value(reader, node.inner[at]).release().ptr());
      }
      return owned(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(node.record.ptr()),
                                       nb::make_tuple(values).ptr(), nullptr));
    }
    default:
      return fields::with_integer(node.kind, [&]<class T>(T) { return nb::cast(take<T>(reader)); });
  }
}

struct Codec {
  Codec(std::string name, nb::handle arguments_field, nb::handle result_field)
      : procedure(std::move(name)), arguments(arguments_field), result(result_field) {}

  nb::bytes encode(const nb::tuple& in_order, const nb::dict& by_name) const {
    Encoder encoder;
    try {
      encoder.add_struct(arguments, in_order.ptr(), by_name.ptr());
    } catch (const Fault& fault) {
      const std::string where = fault.path.empty() ? "" : ": `" + fault.path.substr(1) + "`";
      PyErr_SetString(fault.error, (procedure + "()" + where + " " + fault.what).c_str());
      throw nb::python_error();
    }
    return encoder.encoded();
  }

  nb::object decode(const nb::bytes& encoded) const {
    fields::CompactReader reader(fields::bytes_of({encoded.c_str(), encoded.size()}));
    try {
      nb::object value = take_value(reader, result);
      if (!reader.at_end()) throw Malformed();
      return value;
    } catch (Malformed) {
      throw std::invalid_argument(procedure +
                                  "() committed, but its result does not match its signature");
    }
  }

  std::string procedure;
  Node arguments;
  Node result;
};

}  // namespace

void bind_codec(nb::module_& module) {
  nb::class_<Codec>(module, "Codec")
      .def(nb::init<std::string, nb::handle, nb::handle>())
      .def("encode", &Codec::encode)
      .def("decode", &Codec::decode);
}

}  // namespace txtriage::python
