// The one file that includes cpp-httplib, which is slow to compile.
#include "onnxedit/editor/server.h"

#include <sys/random.h>

#include <array>
#include <cstdio>
#include <regex>
#include <thread>

#include "absl/strings/escaping.h"
#include "httplib.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/editor/browser.h"
#include "onnxedit/editor/editor.h"
#include "onnxedit/editor/page_files.h"

namespace onnxedit {
namespace {

using httplib::Request;
using httplib::Response;
using Handled = httplib::Server::HandlerResponse;

constexpr size_t kLargestRequest = 16 << 20;

absl::StatusOr<std::string> NewToken() {
  std::string bytes(16, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0)
    return absl::InternalError("the system gives no random numbers");
  return absl::BytesToHexString(bytes);
}

// In a time that does not tell how much was right.
bool StartsWithSecret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  unsigned difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= text[i] ^ secret[i];
  return difference == 0;
}

// Any port will do, so that an SSH tunnel may have another. An Origin must be the same place.
bool IsFromLoopback(const Request& request) {
  static const std::regex kHost(R"((127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?)");
  const std::string host = request.get_header_value("Host");
  return host.size() < 32 && std::regex_match(host, kHost) &&
         (!request.has_header("Origin") || request.get_header_value("Origin") == "http://" + host);
}

void Reply(Response& response, const Json& json) {
  if (json.is_object() && json.contains("error"))
    response.status = httplib::UnprocessableContent_422;
  response.set_content(json.dump(-1, ' ', false, Json::error_handler_t::replace),
                       "application/json");
}

// Requests are flat, and nesting would cost stack.
Json ParseRequest(const std::string& text) {
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (depth > 8) throw std::invalid_argument("it nests too deeply");
    return true;
  });
}

class Site {
 public:
  Site(Editor& editor, const std::string& token, const std::string& ticket)
      : editor_(editor),
        root_("/" + token + "/"),
        ticket_("/" + ticket),
        stop_(StopScope::token()) {
    server.set_default_headers(
        {{"Content-Security-Policy",
          "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
          "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
         {"Referrer-Policy", "same-origin"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cache-Control", "no-store"}});
    // The default would let another program listen on the same port.
    server.set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    server.set_tcp_nodelay(true);
    server.set_keep_alive_timeout(1);
    server.set_payload_max_length(std::numeric_limits<size_t>::max());
    server.set_pre_routing_handler(
        [this](const Request& request, Response& response) { return Guard(request, response); });
    server.set_exception_handler(
        [](const Request& /*request*/, Response& response, const std::exception_ptr& thrown) {
          try {
            std::rethrow_exception(thrown);
          } catch (const std::exception& error) {
            Reply(response, {{"error", absl::StrCat("that request failed: ", error.what())}});
          }
        });
    AddFiles();
    AddCalls();
  }

  httplib::Server server;
  const std::string& root() const { return root_; }

 private:
  Handled Guard(const Request& request, Response& response) {
    if (IsFromLoopback(request)) {
      if (StartsWithSecret(request.path, root_)) return Handled::Unhandled;
      if (StartsWithSecret(request.path, ticket_) && !ticket_used_.exchange(true)) {
        response.set_redirect(root_);
        return Handled::Handled;
      }
    }
    response.status = httplib::Forbidden_403;
    // A body that is left unread must not pass for the next request.
    response.set_header("Connection", "close");
    response.set_content("Open the whole URL that onnxedit printed.\n", "text/plain");
    return Handled::Handled;
  }

  void AddFiles() {
    const auto add = [&](const std::string& name, const std::string& content, const char* type) {
      server.Get(root_ + name, [content, type](const Request& /*request*/, Response& response) {
        response.set_content(content, type);
      });
    };
    for (const PageFile& file : PageFiles())
      add(std::string(file.name), std::string(file.content), file.type);
    add("picture.css",
        StyleSheet(Theme::kLight, "[data-theme=light]") +
            StyleSheet(Theme::kDark, "[data-theme=dark]"),
        "text/css");
    server.Get(root_ + "picture.svg", [this](const Request& request, Response& response) {
      const auto svg = editor_.Picture(request.get_param_value("theme") == "dark" ? Theme::kDark
                                                                                  : Theme::kLight);
      svg.ok() ? response.set_content(*svg, "image/svg+xml")
               : Reply(response, {{"error", svg.status().message()}});
    });
  }

  void AddCalls() {
    server.Post(root_ + "upload", [this](const Request& request, Response& response,
                                         const httplib::ContentReader& read) {
      const StopScope scope(stop_);
      Reply(response, editor_.SetFromFile(
                          ParseRequest(request.get_param_value("request")), [&](OutputFile& file) {
                            absl::Status status;
                            if (!read([&](const char* data, size_t size) {
                                  return (status = file.Write(std::string_view(data, size))).ok();
                                }))
                              status.Update(absl::DataLossError("the file did not arrive whole"));
                            return status;
                          }));
    });
    server.Post(root_ + "api/([a-z-]+)", [this](const Request& request, Response& response,
                                                const httplib::ContentReader& read) {
      const StopScope scope(stop_);
      std::string body;
      if (!read([&](const char* data, size_t size) {
            return body.append(data, size).size() <= kLargestRequest;
          }))
        return Reply(response, {{"error", "a request holds at most 16 MiB"}});
      Reply(response, editor_.Answer(request.matches[1].str(), ParseRequest(body)));
    });
  }

  Editor& editor_;
  const std::string root_;
  // Other users can see the browser's command line, so that gets a URL that works once.
  const std::string ticket_;
  std::atomic<bool> ticket_used_ = false;
  const std::stop_token stop_;
};

}  // namespace

absl::StatusOr<ViewResult> View(const Model& model, const ViewOptions& options) {
  if (PageFiles().empty())
    return Refused(
        "this build has no editor page, since npm was missing; -o F.svg draws a picture");
  if (options.port < 0 || options.port > 65535) return Invalid("--port takes a number up to 65535");
  ABSL_ASSIGN_OR_RETURN(const std::string token, NewToken());
  ABSL_ASSIGN_OR_RETURN(const std::string ticket, NewToken());
  Editor editor(model);
  Site site(editor, token, ticket);
  const std::string host = "127.0.0.1";
  const int port = options.port == 0 ? site.server.bind_to_any_port(host)
                   : site.server.bind_to_port(host, options.port) ? options.port
                                                                  : -1;
  if (port < 0)
    return Refused("cannot listen on port ", options.port, "; choose another, or leave out --port");
  const std::string origin = absl::StrCat("http://", host, ":", port);
  std::printf("%s%s\n", origin.c_str(), site.root().c_str());
  std::fflush(stdout);
  if (options.open_browser) OpenInBrowser(absl::StrCat(origin, "/", ticket));
  {
    std::jthread listener([&] { site.server.listen_after_bind(); });
    site.server.wait_until_ready();
    const std::stop_callback on_stop(StopScope::token(), [&] { site.server.stop(); });
    // While the page loads, its first picture is laid out.
    editor.Answer("state", Json::object());
    listener.join();
  }
  return ViewResult{editor.script(), !editor.has_unsaved_edits()};
}

}  // namespace onnxedit
