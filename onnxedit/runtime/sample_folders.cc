// Which files make up which sample.
#include <algorithm>
#include <cstring>
#include <map>
#include <system_error>

#include "absl/crc/crc32c.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/input_file.h"
#include "onnxedit/base/text.h"
#include "onnxedit/samples.h"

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
  return absl::StrFormat("%s-%08x", escaped.substr(0, kLongest),
                         static_cast<uint32_t>(absl::ComputeCrc32c(name)));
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

class Finder {
 public:
  explicit Finder(const std::vector<std::string>& names) : names_(names) {
    for (const std::string& name : names) by_file_name_[FileNameFor(name)] = name;
  }

  absl::StatusOr<std::vector<Sample>> Find(const std::string& source) const {
    std::string name;
    fs::path path = source;
    for (size_t at = source.find('='); name.empty() && at != source.npos;
         at = source.find('=', at + 1)) {
      if (std::ranges::count(names_, source.substr(0, at)) == 0) continue;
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
    if (Sample named = OfNamedFiles(path, listing, name);
        !named.files.empty() && named.files.size() == listing.files.size()) {
      return std::vector{std::move(named)};
    }
    if (!listing.files.empty()) return OfFiles(listing.files, name);
    std::vector<Sample> samples;
    for (const fs::path& folder : listing.folders) {
      ABSL_ASSIGN_OR_RETURN(const Listing inner, List(folder));
      if (Sample sample = OfNamedFiles(folder, inner, name); !sample.files.empty())
        samples.push_back(std::move(sample));
    }
    if (samples.empty())
      return NotFound(Quote(path.native()), " holds no .npy, .npz, .pb or .bin files for ",
                      QuoteList(names_));
    return samples;
  }

 private:
  // A folder with a file for each value.
  Sample OfNamedFiles(const fs::path& folder, const Listing& listing,
                      const std::string& only) const {
    Sample sample{(folder / "").parent_path().filename(), {}};
    for (const fs::path& file : listing.files) {
      // A sequence is saved as NAME[0], NAME[1], ...
      const std::string stem = file.stem();
      const size_t bracket =
          stem.ends_with("%5D") && !by_file_name_.contains(stem) ? stem.rfind("%5B") : stem.npos;
      const auto found = by_file_name_.find(stem.substr(0, bracket));
      if (found == by_file_name_.end() || (!only.empty() && only != found->second)) continue;
      const std::string position =
          bracket == stem.npos ? ""
                               : "[" + stem.substr(bracket + 3, stem.size() - bracket - 6) + "]";
      sample.files.push_back({found->second + position, file});
    }
    return sample;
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
      const bool names_its_own = ExtensionOf(file) == ".npz";
      if (name.empty() && !names_its_own && names_.size() != 1) {
        return Invalid("say which of ", QuoteList(names_), " ", Quote(file.native()),
                       " is, as NAME=FILE");
      }
      samples.push_back({stems[file.stem()] == 1 ? file.stem() : file.filename(),
                         {{name.empty() && names_.size() == 1 ? names_[0] : name, file,
                           usual == sizes.end() ? 0 : usual->first}}});
    }
    return samples;
  }

  const std::vector<std::string>& names_;
  std::map<std::string, std::string> by_file_name_;
};

}  // namespace

absl::StatusOr<std::vector<Sample>> FindSamples(const std::vector<std::string>& sources,
                                                const std::vector<std::string>& names) {
  const Finder finder(names);
  std::vector<std::vector<Sample>> groups;
  for (const std::string& source : sources) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Sample> found, finder.Find(source));
    // Files for the same value, as from a shell's *.bin, are further samples.
    const auto same = std::ranges::find_if(groups, [&](const std::vector<Sample>& group) {
      return group[0].files[0].value == found[0].files[0].value;
    });
    std::ranges::move(found,
                      std::back_inserter(same == groups.end() ? groups.emplace_back() : *same));
  }
  if (groups.empty()) return std::vector<Sample>{{"sample", {}}};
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
