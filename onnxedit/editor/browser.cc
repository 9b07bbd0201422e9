#include "onnxedit/editor/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

namespace onnxedit {

void OpenInBrowser(std::string url) {
  const char* chosen = std::getenv("BROWSER");
  std::string program = chosen && *chosen != '\0' ? chosen : "xdg-open";
  const std::array<char*, 3> words = {program.data(), url.data(), nullptr};
  // Apart from our terminal, so that Ctrl-C does not close the browser.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, descriptor, "/dev/null", O_RDWR, 0);
  if (pid_t child = 0;
      posix_spawnp(&child, program.c_str(), &files, &attributes, words.data(), environ) == 0)
    std::thread([child] { waitpid(child, nullptr, 0); }).detach();
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
}

}  // namespace onnxedit
