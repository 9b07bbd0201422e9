#include "onnxedit/python/arrays.h"

#include <array>

#include "absl/strings/str_replace.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit::python {
namespace {

using Proto = onnx::TensorProto;

// Lends its bytes through the buffer protocol.
struct Buffer {
  Blob bytes;
  bool writable = false;
};

int Lend(PyObject* self, Py_buffer* view, int flags) {
  const Buffer& buffer = *nb::inst_ptr<Buffer>(self);
  const std::string_view bytes = buffer.bytes.size() == 0 ? "" : buffer.bytes.view();
  return PyBuffer_FillInfo(view, self, const_cast<char*>(bytes.data()), std::ssize(bytes),
                           buffer.writable ? 0 : 1, flags);
}

nb::module_ Numpy() { return nb::module_::import_("numpy"); }

bool IsPacked(ElementType type) { return BitsOf(type) > 0 && BitsOf(type) < 8; }

// Empty for NumPy's own.
std::string MlDtypesName(ElementType type) {
  if (type < Proto::BFLOAT16) return "";
  if (type == Proto::FLOAT4E2M1) return "float4_e2m1fn";
  if (type == Proto::FLOAT8E8M0) return "float8_e8m0fnu";
  return absl::StrReplaceAll(ElementTypeName(type), {{"float8", "float8_"}});
}

// ml_dtypes keeps one element in the low bits of each byte.
Blob Unpack(const Tensor& tensor) {
  const int bits = BitsOf(tensor.type());
  const std::string_view packed = tensor.bytes();
  std::string bytes(tensor.size(), '\0');
  for (int64_t i = 0; i < tensor.size(); ++i)
    bytes[i] = static_cast<char>((packed[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1));
  return Blob(std::move(bytes));
}

std::string Pack(std::string_view bytes, int bits) {
  std::string packed(((bytes.size() * bits) + 7) / 8, '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    packed[i * bits / 8] |= static_cast<char>((bytes[i] & ((1 << bits) - 1)) << (i * bits % 8));
  return packed;
}

nb::object View(ElementType type, const Dims& dims, Buffer buffer) {
  return Numpy().attr("ndarray")(dims, ToDtype(type), nb::cast(std::move(buffer)));
}

nb::object View(const Tensor& tensor, bool writable) {
  if (tensor.type() != Proto::STRING) {
    return View(tensor.type(), tensor.dims(),
                {IsPacked(tensor.type()) ? Unpack(tensor) : tensor.blob(), writable});
  }
  const std::vector<std::string> strings(tensor.strings().begin(), tensor.strings().end());
  const nb::object flat = Numpy().attr("array")(strings, "object");
  flat.attr("setflags")("write"_a = writable);
  return flat.attr("reshape")(tensor.dims());
}

std::string TextOf(nb::handle text) {
  if (nb::bytes bytes; nb::try_cast(text, bytes)) return {bytes.c_str(), bytes.size()};
  if (!nb::isinstance<nb::str>(text)) RaiseWrongType("numbers or strings", text);
  return nb::cast<std::string>(text);
}

void AppendLiteral(nb::handle value, int depth, std::string& text) {
  constexpr int kDeepest = 64;
  if (nb::hasattr(value, "tolist")) return AppendLiteral(value.attr("tolist")(), depth, text);
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value) ||
      PyRange_Check(value.ptr())) {
    if (depth == kDeepest) Raise(Invalid("the lists nest deeper than ", kDeepest));
    text += '[';
    for (const nb::handle element : value) {
      if (text.back() != '[') text += ", ";
      AppendLiteral(element, depth + 1, text);
    }
    text += ']';
  } else if (PyBool_Check(value.ptr())) {
    text += value.is(Py_True) ? "true" : "false";
  } else if (PyLong_Check(value.ptr())) {
    text += nb::str("{:d}").format(value).c_str();
  } else if (PyNumber_Check(value.ptr()) != 0) {
    text += absl::StrReplaceAll(nb::str(value).c_str(), {{"(", ""}, {")", ""}});
  } else {
    text += Tensor::FromStrings({}, {TextOf(value)})->ElementToString(0);
  }
}

}  // namespace

void DefineArrays(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kSlots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(Lend)}, {}}};
  const nb::class_<Buffer> type(module, "_Buffer", nb::type_slots(kSlots.data()));
}

nb::object ToDtype(ElementType type) {
  if (KindOf(type) == ElementKind::kUnknown) Raise(Refused("element type ", type, " is unknown"));
  const nb::object dtype = Numpy().attr("dtype");
  if (const std::string name = MlDtypesName(type); !name.empty())
    return dtype(nb::module_::import_("ml_dtypes").attr(name.c_str()));
  return dtype(type == Proto::STRING ? "object" : ElementTypeName(type));
}

ElementType ToElementType(nb::handle dtype) {
  // As in onnx.TensorProto.FLOAT.
  if (ElementType number = 0; nb::try_cast(dtype, number, false))
    return OrRaise(ParseElementType(ElementTypeName(number)));
  std::string name;
  if (!nb::try_cast(dtype, name)) {
    if (dtype.is_none()) RaiseWrongType("a dtype", dtype);
    const nb::object parsed = Numpy().attr("dtype")(dtype);
    if (nb::cast<std::string>(parsed.attr("kind")).find_first_of("OSUT") == 0) return Proto::STRING;
    name = nb::cast<std::string>(parsed.attr("name"));
  }
  for (ElementType type = Proto::BFLOAT16; BitsOf(type) > 0; ++type) {
    if (name == MlDtypesName(type)) return type;
  }
  return OrRaise(ParseElementType(name));
}

Array ToArray(const Tensor& tensor) { return {View(tensor, false)}; }

Arrays ToWritableArrays(const NamedTensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) {
    const nb::object view = View(tensor, !tensor.blob().in_file());
    arrays[nb::cast(name)] = tensor.blob().in_file() ? view.attr("copy")() : view;
  }
  return {arrays};
}

Array ReadArray(SharedModel& model, const Value& constant) {
  const SharedModel::Lease lease(model, SharedModel::Lease::kGlance);
  OrRaise(CheckStored(constant));
  const Model& source = model.Get();
  return ToArray(WithoutGil([&] { return source.Read(constant); }));
}

Tensor ToTensor(nb::handle array) {
  const nb::object given = Numpy().attr("asarray")(array);
  const ElementType type = ToElementType(given.attr("dtype"));
  Dims dims = nb::cast<Dims>(given.attr("shape"));
  if (type == Proto::STRING) {
    std::vector<std::string> strings;
    for (const nb::handle element : given.attr("flat")) strings.push_back(TextOf(element));
    return OrRaise(Tensor::FromStrings(std::move(dims), std::move(strings)));
  }
  // In row-major order, and this machine's byte order.
  const nb::object flat = Numpy()
                              .attr("ascontiguousarray")(given, ToDtype(type))
                              .attr("reshape")(-1)
                              .attr("view")("uint8");
  Py_buffer view;
  if (PyObject_GetBuffer(flat.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&view, PyBuffer_Release);
  const std::string_view bytes(static_cast<const char*>(view.buf), view.len);
  return OrRaise(Tensor::FromBytes(
      type, std::move(dims), IsPacked(type) ? Pack(bytes, BitsOf(type)) : std::string(bytes)));
}

TensorValue ToTensorValue(nb::handle value) {
  if (nb::hasattr(value, "__fspath__"))
    return "@" + nb::cast<std::filesystem::path>(value).native();
  if (nb::hasattr(value, "__array__")) return ToTensor(value);
  std::string text;
  AppendLiteral(value, 0, text);
  return text;
}

}  // namespace onnxedit::python
