// The routes of --control: /get, /set and /stop.
#pragma once

#include <functional>

#include "runtime/run.hpp"
#include "serve/http_server.hpp"

namespace millrace {

/// Makes changes one at a time, on a thread of their own, so that one which waits holds up no get or stop.
class ControlServer {
 public:
  /// Takes the path, or throws ConfigError. Clients wait until serve(). `config` has the variables for their values.
  ControlServer(const std::string& path, Config config, const RankInfo& rank_info, std::function<void()> stop);

  /// The run must outlive this.
  void serve(Run& run);

 private:
  HttpReply answer(const HttpRequest& request);
  HttpReply get(const std::string& key);
  HttpReply set(const std::string& body);

  Config config_;
  RankInfo rank_info_;
  std::function<void()> stop_;
  Run* run_ = nullptr;
  HttpServer server_;
};

}  // namespace millrace
