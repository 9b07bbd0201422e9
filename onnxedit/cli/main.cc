#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/cli/completion.h"
#include "onnxedit/cli/progress_bar.h"
#include "onnxedit/cli/view_command.h"
#include "onnxedit/commands/execute.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/session.h"

namespace onnxedit {
namespace {

bool HasColour(int fd) { return isatty(fd) != 0 && std::getenv("NO_COLOR") == nullptr; }

bool Print(std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
         std::fflush(stdout) == 0;
}

int Fail(std::string_view message) {
  const char* label = HasColour(STDERR_FILENO) ? "\033[1;31merror:\033[0m" : "error:";
  std::fprintf(stderr, "%s %s\n", label, EscapeLines(message).c_str());
  return 2;
}

// Faulting a graph's worth of heap in by 4 KiB pages takes a quarter of a short command.
void UseHugePages() {
#ifdef __GLIBC__
  constexpr int kHeap = 24 << 20;
  mallopt(M_TOP_PAD, kHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kHeap);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  char* start = static_cast<char*>(sbrk(0));
  void* volatile grown = std::malloc(1 << 20);
  std::free(grown);
  madvise(start, static_cast<char*>(sbrk(0)) - start, MADV_HUGEPAGE);
#endif
}

// Two crashes are not ours, and get a sentence.
void ExplainCrashes() {
  struct sigaction action{};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int number) {
    const std::string_view message =
        number == SIGBUS
            ? "error: a file was cut short, or its disk failed, while it was being read\n"
            : "error: ONNX Runtime crashed on this model; `onnxedit check` may tell why\n";
    if (number != SIGBUS && !IsInRuntime()) return void(std::raise(number));
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
    std::_Exit(2);
  };
  for (const int number : {SIGBUS, SIGSEGV, SIGFPE, SIGABRT}) sigaction(number, &action, nullptr);
}

bool IsHelp(std::string_view word) { return word == "--help" || word == "-h"; }

int Run(std::vector<std::string> words, std::optional<Model>& model) {
  AddCommand(ViewCommand());
  if (words.empty()) {
    std::fputs(Overview().c_str(), stderr);
    return 2;
  }
  if (words[0] == "--version") return Print("onnxedit " ONNXEDIT_VERSION "\n") ? 0 : 2;
  if (words[0] == "--complete") return Print(Complete(std::span(words).subspan(1))) ? 0 : 2;
  if (words[0] == "completion") {
    const absl::StatusOr<std::string> script = CompletionScript(words.size() == 2 ? words[1] : "");
    return script.ok() ? (Print(*script) ? 0 : 2) : Fail(script.status().message());
  }
  if (words[0] == "help" || IsHelp(words[0])) {
    if (words.size() == 1) return Print(Overview()) ? 0 : 2;
    words = {words[1], "--help"};
  }
  const absl::StatusOr<const Command*> found = FindCommand(words[0]);
  if (!found.ok()) return Fail(found.status().message());
  const Command& command = **found;
  words.erase(words.begin());
  if (std::ranges::any_of(words, IsHelp)) return Print(Help(command)) ? 0 : 2;
  const absl::StatusOr<Arguments> arguments =
      Arguments::Parse(AllParameters(command), std::move(words));
  if (!arguments.ok()) {
    return Fail(
        absl::StrCat(arguments.status().message(), "\nSee `onnxedit ", command.name, " --help`."));
  }
  Report report{.wants_json = arguments->Has("--json"),
                .wants_colour = HasColour(STDOUT_FILENO),
                .track = MakeProgressBar};
  const absl::Status status = Execute(command, *arguments, model, report);
  if (StopSignal() != 0) std::raise(StopSignal());
  if (!status.ok()) return Fail(status.message());
  if (!Print(report.wants_json ? Dump(report.json) : report.text))
    return Fail("cannot write the report");
  if (!report.failure.ok()) return Fail(report.failure.message());
  return report.negative ? 1 : 0;
}

}  // namespace
}  // namespace onnxedit

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is then an error like a full disk.
  onnxedit::ExplainCrashes();
  onnxedit::UseHugePages();
  std::optional<onnxedit::Model> model;
  int status = 0;
  try {
    status = onnxedit::Run({argv + 1, argv + argc}, model);
  } catch (const std::bad_alloc&) {
    status = onnxedit::Fail("out of memory");
  } catch (const std::exception& error) {
    status = onnxedit::Fail(error.what());
  }
  // Freeing the model and ONNX's schemas would take as long as a small edit.
  std::_Exit(status);
}
