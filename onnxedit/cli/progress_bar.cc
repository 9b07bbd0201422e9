#include "onnxedit/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/strings/str_format.h"

namespace onnxedit {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono_literals::operator""ms;

constexpr std::array kStops = {SIGINT, SIGTERM, SIGHUP};
std::atomic<int> stop_signal = 0;

class Bar {
 public:
  explicit Bar(std::string_view label) : label_(label) {
    struct sigaction action{};
    action.sa_handler = [](int number) { stop_signal = number; };
    action.sa_flags = SA_RESTART | SA_RESETHAND;  // A second Ctrl-C does not wait.
    for (size_t i = 0; i < kStops.size(); ++i) {
      sigaction(kStops[i], nullptr, &old_actions_[i]);
      if (old_actions_[i].sa_handler != SIG_IGN) sigaction(kStops[i], &action, nullptr);
    }
  }
  Bar(const Bar&) = delete;
  Bar& operator=(const Bar&) = delete;
  ~Bar() {
    if (drawn_) absl::FPrintF(stderr, "\r\033[K");
    for (size_t i = 0; i < kStops.size(); ++i) sigaction(kStops[i], &old_actions_[i], nullptr);
  }

  bool Update(uint64_t done, uint64_t total) {
    constexpr size_t kWidth = 30;
    if (on_terminal_ && total > 0 && Clock::now() >= next_draw_) {
      const double share = std::min(static_cast<double>(done) / static_cast<double>(total), 1.0);
      const std::string filled(static_cast<size_t>(share * kWidth), '=');
      absl::FPrintF(stderr, "\r%s [%-*s] %3.0f%%", label_, kWidth, filled, share * 100);
      next_draw_ = Clock::now() + 100ms;
      drawn_ = true;
    }
    return stop_signal == 0;
  }

 private:
  std::string label_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool drawn_ = false;
  Clock::time_point next_draw_ = Clock::now() + 500ms;
  std::array<struct sigaction, kStops.size()> old_actions_{};
  std::stop_source stop_;
  StopScope scope_{stop_.get_token()};
  // A signal handler may not request the stop itself.
  std::jthread watcher_{[this](const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!done.stop_requested() && stop_signal == 0)
      never.wait_for(lock, done, 50ms, [] { return false; });
    if (stop_signal != 0) stop_.request_stop();
  }};
};

}  // namespace

Progress MakeProgressBar(std::string_view label) {
  return [bar = std::make_shared<Bar>(label)](uint64_t done, uint64_t total) {
    return bar->Update(done, total);
  };
}

int StopSignal() { return stop_signal; }

}  // namespace onnxedit
