#include "cli/control_commands.hpp"

#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <millrace/stage/error.hpp>

#include "config/problem.hpp"
#include "report/json.hpp"
#include "report/printable.hpp"
#include "serve/socket_file.hpp"

namespace millrace {
namespace {

/// Returns the body of the reply. With no `body`, it is a GET.
std::string ask_run(const std::string& path, const std::string& target, const std::optional<std::string>& body) {
  namespace http = boost::beast::http;
  boost::asio::io_context context;
  boost::asio::local::stream_protocol::socket socket(context);
  boost::system::error_code error;
  if (socket.connect(socket_endpoint(path), error))
    fail("cannot reach a run at '", path, "': ", error.message(), "; give the path of a running pipeline's --control");
  http::request<http::string_body> request(body ? http::verb::post : http::verb::get, target, 11, body.value_or(""));
  request.set(http::field::host, "localhost");
  request.prepare_payload();
  http::write(socket, request, error);
  boost::beast::flat_buffer buffer;
  http::response_parser<http::string_body> reply;
  reply.body_limit(INT64_MAX);
  if (!error) http::read(socket, buffer, reply, error);
  if (error) fail("the run at '", path, "' gave no answer: ", error.message());
  std::string& answer = reply.get().body();
  if (reply.get().result() == http::status::ok) return answer;
  if (answer.ends_with('\n')) answer.pop_back();
  if (reply.get().result() == http::status::bad_request) throw ConfigError(answer);
  fail(answer);
}

std::string percent_encoded(const std::string& plain) {
  std::string encoded;
  for (const unsigned char byte : plain) encoded += fmt::format("%{:02x}", byte);
  return encoded;
}

}  // namespace

std::string send_command(const Options& options) {
  const std::string& path = options.argument;
  if (options.command == "get") return ask_run(path, "/get/" + percent_encoded(join(options.settings)), std::nullopt);
  if (options.command == "stop") {
    ask_run(path, "/stop", "");
    return "";
  }
  Json request{{"set", options.settings}};
  if (options.at) request["at"] = *options.at;
  const Json reply = Json::parse(ask_run(path, "/set", json_text(request)));
  std::string lines;
  for (const Json& change : reply.at("changes")) {
    lines +=
        text(printable(change.at("stage").get<std::string>()), ".", printable(change.at("param").get<std::string>()),
             ": frame ", change.at("frame").is_null() ? "not known yet" : change.at("frame").dump(), "\n");
  }
  return lines;
}

}  // namespace millrace
