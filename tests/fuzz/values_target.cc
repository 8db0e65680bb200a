// Fuzzes the readers of tensor files. The first byte chooses the format, and the second the type
// that is expected. A reader may throw an Error, and nothing else.
#include <array>
#include <stdexcept>

#include "io/formats.h"
#include "onnxrun/compare.h"
#include "onnxrun/feeds.h"
#include "onnxrun/print.h"
#include "runtime/core/memory.h"
#include "tests/fuzz/libfuzzer.h"

namespace onnxrun::fuzz {
namespace {

// In the order of FORMATS in fuzz_seeds.py.
constexpr std::array kFormats{&kNpyFormat,  &kNpzFormat, &kPbFormat,
                              &kJsonFormat, &kPngFormat, &kJpegFormat};

Type type_numbered(uint8_t number) {
  Type tensor = Type::tensor(dtype_numbered(number % 32).value_or(DType::Undefined));
  switch (number / 32) {
    case 1: return tensor;
    case 2: return Type::tensor(tensor.dtype, {1, 3, "H", "W"});
    case 3: return Type::tensor(tensor.dtype, {"N", 2});
    case 4: return Type::sequence(tensor);
    case 5: return Type::map(number % 2 == 0 ? DType::Int64 : DType::String, tensor);
    case 6: return Type::optional(Type::sequence(tensor));
    case 7: return Type::sequence(Type::map(DType::Int64, tensor));
    default: return {};
  }
}

void check_round_trip(const Format& format, const NamedValue& original) {
  if (!format.write || !original.value.is_tensor()) return;
  const FileContents file{"", format.write({&original, 1})};
  try {
    const auto again = format.read(file, {.otherwise = original.value.type()});
    // A type that the format lacks is written as a wider one.
    if (again.size() == 1 &&
        compare(convert_checked(again.front().value, original.value.type()), original.value)
            .matches())
      return;
  } catch (const Error& error) {
    throw std::logic_error(std::string("what was written cannot be read: ") + error.what());
  }
  throw std::logic_error("a value changed on its way through a file");
}

void exercise(const Format& format, const Type& type, std::string_view bytes) {
  MemoryPool pool(8 << 20);
  const MemoryPool::Use limit(&pool);
  const std::array declared{ValueInfo{"x", type}};
  try {
    for (const NamedValue& found : format.read({"", std::string(bytes)}, {declared, type})) {
      contents_text(found.value);
      check_round_trip(format, found);
      convert_checked(found.value, type);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
}

}  // namespace
}  // namespace onnxrun::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace onnxrun::fuzz;
  if (size < 2) return 0;
  exercise(*kFormats[data[0] % kFormats.size()], type_numbered(data[1]),
           {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
