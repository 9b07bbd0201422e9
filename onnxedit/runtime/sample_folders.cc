// Which files make up which sample.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/encoding.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/input_file.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/runtime/proto_files.h"
#include "onnxedit/samples.h"
#include "onnxedit/select.h"

namespace onnxedit {
namespace {

namespace fs = std::filesystem;

std::string FileNameFor(std::string_view name) {
  constexpr size_t kLongest = 200;
  std::string escaped;
  for (const char c : name) {
    const bool plain = absl::ascii_isalnum(c) || (c & 0x80) != 0 ||
                       (std::strchr("_-+ ", c) && c != 0) || (c == '.' && !escaped.empty());
    escaped += plain ? std::string(1, c) : absl::StrFormat("%%%02X", c);
  }
  if (escaped.size() <= kLongest) return escaped;
  return absl::StrFormat("%s-%08x", escaped.substr(0, kLongest), Crc32c(name));
}

std::string ExtensionOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().native());
}

bool IsTensorFile(const fs::path& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".npy" || extension == ".npz" || extension == ".pb" || extension == ".bin" ||
         extension == ".raw";
}

struct Listing {
  std::vector<fs::path> files;
  std::vector<fs::path> folders;
};

// In the order that people count: 2 before 10.
absl::StatusOr<Listing> List(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (std::error_code ignored; entry->is_directory(ignored)) {
      listing.folders.push_back(entry->path());
    } else if (IsTensorFile(entry->path())) {
      listing.files.push_back(entry->path());
    }
  }
  if (error) return Refused("cannot list ", Quote(folder.native()), ": ", error.message());
  for (std::vector<fs::path>* paths : {&listing.files, &listing.folders}) {
    std::ranges::sort(*paths, [](const fs::path& a, const fs::path& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
  }
  return listing;
}

// ONNX's test data is in folders test_data_set_N, as input_K.pb and output_K.pb.
bool IsTestDataFolder(const fs::path& folder) {
  return (folder / "").parent_path().filename().native().starts_with("test_data_set_");
}

// K, if the file is named for that role.
std::optional<size_t> TestDataPosition(const fs::path& file, Port::Role role) {
  const std::string name = file.stem();
  std::string_view stem = name;
  size_t position = 0;
  const bool matches =
      ExtensionOf(file) == ".pb" &&
      absl::ConsumePrefix(&stem, role == Port::Role::kInput ? "input_" : "output_") &&
      absl::SimpleAtoi(stem, &position);
  return matches ? std::optional(position) : std::nullopt;
}

// What the files may hold.
struct Candidates {
  // The inputs that must be fed, or the outputs.
  std::vector<std::string> interface;
  // Those, and the other values that may be given by name.
  std::map<std::string, onnx::TypeProto::ValueCase, std::less<>> kinds;
  // Told from the files if absent.
  std::optional<Port::Role> role;
};

class Finder {
 public:
  explicit Finder(Candidates candidates)
      : names_(std::move(candidates.interface)),
        kinds_(std::move(candidates.kinds)),
        role_(candidates.role) {
    for (const auto& [name, kind] : kinds_) by_file_name_[FileNameFor(name)] = name;
  }

  absl::StatusOr<std::vector<Sample>> Find(const std::string& source) const {
    std::string name;
    fs::path path = source;
    for (size_t at = source.find('='); name.empty() && at != source.npos;
         at = source.find('=', at + 1)) {
      if (OwnerOf(source.substr(0, at)).empty()) continue;
      name = source.substr(0, at);
      path = source.substr(at + 1);
    }
    std::error_code error;
    if (!fs::exists(path, error)) {
      if (!name.empty() || source.find('=') == source.npos)
        return NotFound("there is no file or folder ", Quote(path.native()));
      const std::string left = source.substr(0, source.find('='));
      const std::string hint = Suggest(left, names_);
      return NotFound("the model has no ", Quote(left), " here.",
                      hint.empty() ? " It has " + QuoteList(names_) + "." : hint);
    }
    if (!fs::is_directory(path, error)) return OfFiles({path}, name);
    ABSL_ASSIGN_OR_RETURN(const Listing listing, List(path));
    // Beside test data lie the model and its weights, which are no samples.
    const bool has_test_data = std::ranges::any_of(listing.folders, IsTestDataFolder);
    std::vector<Sample> samples;
    if (!has_test_data) {
      ABSL_ASSIGN_OR_RETURN(Sample named, OfFolder(path, listing, name));
      if (!named.files.empty() &&
          (named.files.size() == listing.files.size() || IsTestData(path, listing)))
        return std::vector{std::move(named)};
      if (!listing.files.empty() && !IsTestData(path, listing)) return OfFiles(listing.files, name);
    }
    for (const fs::path& folder : listing.folders) {
      if (has_test_data && !IsTestDataFolder(folder)) continue;
      ABSL_ASSIGN_OR_RETURN(const Listing inner, List(folder));
      ABSL_ASSIGN_OR_RETURN(Sample sample, OfFolder(folder, inner, name));
      if (!sample.files.empty()) samples.push_back(std::move(sample));
    }
    if (samples.empty())
      return NotFound(Quote(path.native()), " holds no .npy, .npz, .pb or .bin files for ",
                      QuoteList(names_));
    return samples;
  }

 private:
  std::string OwnerOf(std::string_view part) const {
    return std::string(
        onnxedit::OwnerOf(part, [&](std::string_view name) { return kinds_.contains(name); }));
  }

  Sample::File FileOf(const std::string& value, const fs::path& path) const {
    const auto kind = kinds_.find(value);
    return {value, path, 0, kind == kinds_.end() ? onnx::TypeProto::kTensorType : kind->second};
  }

  // The name inside a .pb file, if it is a candidate's.
  std::string OwnName(const fs::path& file) const {
    const std::string name = ExtensionOf(file) == ".pb" ? NameInProtoFile(file) : "";
    return kinds_.contains(name) ? name : "";
  }

  // The value, or the part of one, that SaveSample would name the file after.
  std::string NameByStem(const fs::path& file) const {
    const std::string stem = file.stem();
    if (const auto found = by_file_name_.find(stem); found != by_file_name_.end())
      return found->second;
    const std::string part = absl::StrReplaceAll(stem, {{"%5B", "["}, {"%5D", "]"}});
    const auto is_value = [&](std::string_view name) { return by_file_name_.contains(name); };
    const std::string_view owner = onnxedit::OwnerOf(part, is_value);
    return owner.empty() ? "" : by_file_name_.find(owner)->second + part.substr(owner.size());
  }

  // Under another name, a folder of input_0.pb, input_1.pb, ... may be several samples of one
  // input.
  bool IsTestData(const fs::path& folder, const Listing& listing) const {
    const auto count = [&](Port::Role role) {
      return std::ranges::count_if(listing.files, [&](const fs::path& file) {
        return TestDataPosition(file, role).has_value();
      });
    };
    const int64_t inputs = count(Port::Role::kInput);
    const int64_t outputs = count(Port::Role::kOutput);
    return inputs + outputs > 0 && (IsTestDataFolder(folder) || (inputs > 0 && outputs > 0) ||
                                    inputs + outputs <= std::ssize(names_));
  }

  Port::Role RoleAmong(const std::vector<fs::path>& files) const {
    const auto is_named_output = [&](const fs::path& file) {
      return TestDataPosition(file, Port::Role::kOutput) && !OwnName(file).empty();
    };
    if (role_) return *role_;
    return std::ranges::any_of(files, is_named_output) ? Port::Role::kOutput : Port::Role::kInput;
  }

  // For input_K.pb or output_K.pb: its own name, or else that of input or output number K.
  absl::StatusOr<std::string> NameOfTestData(const fs::path& file, size_t position) const {
    std::string own = OwnName(file);
    if (!own.empty()) return own;
    if (position < names_.size()) return names_[position];
    return Invalid(Quote(file.native()), " is one too many for ", QuoteList(names_));
  }

  // A folder with a file for each value. It has no files if two are for the same value.
  absl::StatusOr<Sample> OfFolder(const fs::path& folder, const Listing& listing,
                                  const std::string& only) const {
    Sample sample{(folder / "").parent_path().filename(), {}};
    const bool is_test_data = IsTestData(folder, listing);
    const Port::Role role = RoleAmong(listing.files);
    std::set<std::string> seen;
    for (const fs::path& file : listing.files) {
      std::string name;
      if (!is_test_data) {
        name = NameByStem(file);
        // With one candidate, a lone file is a sample that goes by its stem.
        if (std::string own = OwnName(file); !own.empty() && (!name.empty() || names_.size() > 1))
          name = own;
      } else if (const std::optional<size_t> position = TestDataPosition(file, role)) {
        ABSL_ASSIGN_OR_RETURN(name, NameOfTestData(file, *position));
      }
      if (name.empty() || (!only.empty() && only != OwnerOf(name))) continue;
      if (!seen.insert(name).second) {
        if (is_test_data)
          return Invalid(Quote(folder.native()), " has two files for ", Quote(name));
        return Sample();
      }
      sample.files.push_back(FileOf(name, file));
    }
    return sample;
  }

  // Empty for an archive that names its own arrays.
  absl::StatusOr<std::string> NameOfLoneFile(const fs::path& file) const {
    if (ExtensionOf(file) == ".npz") {
      const std::vector<std::string> arrays =
          NamesIn({"", {{"", file}}}).value_or(std::vector<std::string>());
      const bool names_a_value = std::ranges::any_of(
          arrays, [&](const std::string& array) { return !OwnerOf(array).empty(); });
      // An expected array under an unknown name may be meant for an inner value.
      const bool is_for_the_only_one =
          names_.size() == 1 && arrays.size() == 1 && !names_a_value &&
          (role_ != Port::Role::kOutput || arrays[0].starts_with("arr_"));
      return is_for_the_only_one ? names_[0] : "";
    }
    if (std::string own = OwnName(file); !own.empty()) return own;
    const std::optional<size_t> position = TestDataPosition(file, RoleAmong({file}));
    if (position && (names_.size() > 1 || IsTestDataFolder(file.parent_path())))
      return NameOfTestData(file, *position);
    if (names_.size() == 1) return names_[0];
    return Invalid("say which of ", QuoteList(names_), " ", Quote(file.native()),
                   " is, as NAME=FILE");
  }

  // A sample for each file.
  absl::StatusOr<std::vector<Sample>> OfFiles(const std::vector<fs::path>& files,
                                              const std::string& name) const {
    std::map<uint64_t, int> sizes;
    std::map<std::string, int> stems;
    for (const fs::path& file : files) {
      std::error_code error;
      if (ExtensionOf(file) == ".bin" || ExtensionOf(file) == ".raw")
        ++sizes[fs::file_size(file, error)];
      ++stems[file.stem()];
    }
    const auto usual =
        std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; });
    std::vector<Sample> samples;
    for (const fs::path& file : files) {
      std::string value = name;
      std::string sample = stems[file.stem()] == 1 ? file.stem() : file.filename();
      if (IsTestDataFolder(file.parent_path())) {
        sample = file.parent_path().filename();
        // A shell's test_data_set_0/*.pb lists the inputs and the outputs.
        const Port::Role other =
            RoleAmong({file}) == Port::Role::kInput ? Port::Role::kOutput : Port::Role::kInput;
        if (name.empty() && TestDataPosition(file, other)) continue;
      }
      if (value.empty()) {
        ABSL_ASSIGN_OR_RETURN(value, NameOfLoneFile(file));
      }
      samples.push_back({sample, {FileOf(value, file)}});
      samples.back().files[0].usual_size = usual == sizes.end() ? 0 : usual->first;
    }
    return samples;
  }

  std::vector<std::string> names_;
  std::map<std::string, onnx::TypeProto::ValueCase, std::less<>> kinds_;
  std::optional<Port::Role> role_;
  std::map<std::string, std::string, std::less<>> by_file_name_;
};

absl::StatusOr<std::vector<Sample>> FindAmong(const std::vector<std::string>& sources,
                                              Candidates candidates) {
  if (sources.empty()) return std::vector<Sample>{{"sample", {}}};
  const std::string wanted = QuoteList(candidates.interface);
  const Finder finder(std::move(candidates));
  std::vector<std::vector<Sample>> groups;
  for (const std::string& source : sources) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Sample> found, finder.Find(source));
    if (found.empty()) continue;
    // Files for the same value, as from a shell's *.bin, are further samples.
    const auto same = std::ranges::find_if(groups, [&](const std::vector<Sample>& group) {
      return group[0].files[0].value == found[0].files[0].value;
    });
    std::ranges::move(found,
                      std::back_inserter(same == groups.end() ? groups.emplace_back() : *same));
  }
  if (groups.empty()) return NotFound(Quote(sources[0]), " is not a file for ", wanted);
  std::ranges::stable_sort(groups, std::greater(), &std::vector<Sample>::size);
  std::vector<Sample> samples = std::move(groups[0]);
  for (const std::vector<Sample>& group : std::span(groups).subspan(1)) {
    std::map<std::string_view, const Sample*> by_name;
    for (const Sample& sample : group) by_name[sample.name] = &sample;
    for (Sample& sample : samples) {
      // A file that was named by itself serves every sample.
      const Sample* partner =
          group.size() == 1 &&
                  (samples.size() == 1 ||
                   std::ranges::any_of(sources,
                                       [&](const std::string& source) {
                                         return source.ends_with(group[0].files[0].path.native());
                                       }))
              ? group.data()
              : by_name[sample.name];
      if (partner == nullptr) {
        return NotFound("sample ", Quote(sample.name), " has no file in ",
                        Quote(FolderOf(group[0].files[0].path).native()),
                        "; the folders pair up by file name");
      }
      std::ranges::copy(partner->files, std::back_inserter(sample.files));
    }
  }
  std::map<std::string, int> taken;
  for (Sample& sample : samples) {
    if (const int count = ++taken[sample.name]; count > 1)
      absl::StrAppend(&sample.name, "-", count);
  }
  return samples;
}

}  // namespace

absl::StatusOr<std::vector<Sample>> FindSamples(const std::vector<std::string>& sources,
                                                const Model& model, Port::Role role) {
  const Graph& graph = model.graph();
  const bool wants_inputs = role == Port::Role::kInput;
  Candidates candidates{
      NamesOf(wants_inputs ? model.required_inputs() : graph.outputs()), {}, role};
  for (const Value* value : wants_inputs ? graph.inputs() : ValuesOf(graph)) {
    const onnx::TypeProto* type = value->declared_type();
    candidates.kinds[value->name()] = type ? type->value_case() : onnx::TypeProto::kTensorType;
  }
  return FindAmong(sources, std::move(candidates));
}

absl::StatusOr<std::vector<Sample>> FindSamples(const std::vector<std::string>& sources,
                                                const std::vector<std::string>& names) {
  Candidates candidates{names};
  for (const std::string& name : names) candidates.kinds[name] = onnx::TypeProto::kTensorType;
  return FindAmong(sources, std::move(candidates));
}

bool HoldsTestData(const fs::path& path) {
  const absl::StatusOr<Listing> listing = List(path);
  return listing.ok() &&
         (IsTestDataFolder(path) || std::ranges::any_of(listing->folders, IsTestDataFolder));
}

absl::Status SaveSample(const fs::path& folder, std::string_view sample,
                        const NamedTensors& values) {
  // A name that was a file's stem stays as it is, so that the sample is found again.
  const bool is_file_name =
      !sample.empty() && !sample.starts_with('.') && sample.find('/') == sample.npos;
  const fs::path own = folder / (is_file_name ? std::string(sample) : FileNameFor(sample));
  std::error_code error;
  fs::create_directories(own, error);
  if (error) return Refused("cannot create ", Quote(own.native()), ": ", error.message());
  for (const auto& [name, tensor] : values)
    ABSL_RETURN_IF_ERROR(WriteTensorFile(own / (FileNameFor(name) + ".npy"), tensor));
  return absl::OkStatus();
}

}  // namespace onnxedit
