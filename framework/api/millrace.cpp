// The functions of millrace.h, which turn handles into objects and exceptions into codes.
#include <millrace/millrace.h>

#include <cmath>
#include <cstring>

#include "api/embedded_pipeline.hpp"
#include "config/config_file.hpp"
#include "registry/sized_struct.hpp"
#include "report/run_report.hpp"

struct mr_pipeline : millrace::EmbeddedPipeline {};

namespace {

using millrace::AppEndpoint;
using millrace::ConfigError;

thread_local std::string last_error;
thread_local std::string last_report;

/// Returns what `body` does, or the code for its exception, whose message it keeps for mr_error.
template <class Body>
int guard(Body body) noexcept {
  const auto note = [](const char* message, int code) {
    try {
      last_error = message;
    } catch (const std::bad_alloc&) {
      last_error.clear();
    }
    return code;
  };
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      return body(), MR_OK;
    } else {
      return body();
    }
  } catch (const ConfigError& error) {
    return note(error.what(), MR_INVALID);
  } catch (const std::exception& error) {
    return note(millrace::detail::cause_of(error), MR_FAILED);
  }
}

/// Refuses a null pointer, and a handle that a child of fork has from its parent.
template <class T>
T* checked(T* pointer) {
  if (pointer == nullptr) throw ConfigError("an argument is NULL");
  if constexpr (requires { pointer->fork_guard(); }) pointer->fork_guard().check();
  return pointer;
}

AppEndpoint& endpoint_of(mr_endpoint* endpoint) { return *checked(reinterpret_cast<AppEndpoint*>(endpoint)); }

mr_endpoint* find_endpoint(mr_pipeline* pipeline, bool source, const char* name) {
  AppEndpoint* found = nullptr;
  guard([&] { found = &checked(pipeline)->endpoint(source, name); });
  return reinterpret_cast<mr_endpoint*>(found);
}

std::chrono::duration<double> as_timeout(double seconds) {
  constexpr double decades = 1e9;
  if (std::isnan(seconds)) throw ConfigError("a time-out must be a number");
  return std::chrono::duration<double>(seconds < 0 ? decades : std::min(seconds, decades));
}

mr_loan read_loan(const mr_loan* loan) {
  if (checked(loan)->size < MR_SIZE_THROUGH(mr_loan, mark_count))
    throw ConfigError("the loan has no size; start it with MR_LOAN_INIT");
  return millrace::read_sized(loan);
}

int give_back(mr_endpoint* endpoint, bool source, const mr_loan* loan, std::int64_t frames) {
  return guard([&] {
    if (endpoint_of(endpoint).is_source() != source)
      throw ConfigError("a source's loan is committed, and a sink's is released");
    return endpoint_of(endpoint).give_back(read_loan(loan), frames);
  });
}

}  // namespace

const char* mr_error() { return last_error.c_str(); }
const char* mr_version() { return MILLRACE_VERSION; }

mr_pipeline* mr_pipeline_create() {
  mr_pipeline* made = nullptr;
  guard([&] { made = new mr_pipeline; });  // NOLINT(bugprone-unhandled-exception-at-new)
  return made;
}

void mr_pipeline_destroy(mr_pipeline* pipeline) {
  if (pipeline != nullptr && pipeline->fork_guard().is_same_process()) delete pipeline;
}

int mr_pipeline_load_file(mr_pipeline* pipeline, const char* path) {
  return guard([&] { checked(pipeline)->load(millrace::read_config_file(checked(path)), path); });
}

int mr_pipeline_load_yaml(mr_pipeline* pipeline, const char* yaml) {
  return guard([&] { checked(pipeline)->load(checked(yaml), ""); });
}

int mr_pipeline_add_stage(mr_pipeline* pipeline, const char* yaml) {
  return guard([&] { checked(pipeline)->add_stage(checked(yaml)); });
}

int mr_pipeline_add_plugin_dir(mr_pipeline* pipeline, const char* folder) {
  return guard([&] { checked(pipeline)->add_plugin_dir(checked(folder)); });
}

int mr_pipeline_define(mr_pipeline* pipeline, const mr_stage_type* type) {
  return guard([&] { checked(pipeline)->define(millrace::read_sized(checked(type))); });
}

int mr_pipeline_on_log(mr_pipeline* pipeline, void (*log)(void* data, uint32_t level, const char* message),
                       void* data) {
  return guard([&] {
    checked(pipeline)->on_log([=](std::uint32_t level, const std::string& message) {
      if (log != nullptr) log(data, level, message.c_str());
    });
  });
}

int mr_pipeline_set(mr_pipeline* pipeline, const char* key, const char* value, int64_t* frame) {
  return mr_pipeline_set_at(pipeline, key, value, nullptr, frame);
}

int mr_pipeline_set_at(mr_pipeline* pipeline, const char* key, const char* value, const char* at, int64_t* frame) {
  return guard([&]() -> int {
    const std::optional<std::int64_t> first = checked(pipeline)->set(
        checked(key), checked(value), at != nullptr ? std::optional<std::string>(at) : std::nullopt);
    if (first && frame != nullptr) *frame = *first;
    return first ? MR_OK : MR_END;
  });
}

int mr_pipeline_start(mr_pipeline* pipeline) {
  return guard([&] { checked(pipeline)->start(); });
}

int mr_pipeline_stop(mr_pipeline* pipeline, uint32_t how) {
  return guard([&] {
    if (how == MR_FINISH) return checked(pipeline)->stop_when_read();
    if (how > MR_DISCARD) throw ConfigError("a stop is MR_DRAIN, MR_DISCARD or MR_FINISH");
    checked(pipeline)->stop(how == MR_DISCARD);
  });
}

int mr_pipeline_wait(mr_pipeline* pipeline, double timeout_s) {
  return guard([&] { return checked(pipeline)->wait(as_timeout(timeout_s)) ? int{MR_OK} : int{MR_TIMEOUT}; });
}

const char* mr_pipeline_report(mr_pipeline* pipeline) {
  const int status = guard([&] { last_report = millrace::run_json(checked(pipeline)->statistics(true)); });
  return status == MR_OK ? last_report.c_str() : nullptr;
}

int mr_pipeline_statistic(mr_pipeline* pipeline, const char* stage, const char* name, double* value) {
  return guard(
      [&] { *checked(value) = millrace::run_figure(checked(pipeline)->statistics(false), stage, checked(name)); });
}

mr_endpoint* mr_pipeline_source(mr_pipeline* pipeline, const char* name) { return find_endpoint(pipeline, true, name); }
mr_endpoint* mr_pipeline_sink(mr_pipeline* pipeline, const char* name) { return find_endpoint(pipeline, false, name); }

const mr_stream* mr_endpoint_stream(const mr_endpoint* endpoint) {
  return endpoint != nullptr ? &reinterpret_cast<const AppEndpoint*>(endpoint)->stream() : nullptr;
}

int mr_endpoint_gpu(const mr_endpoint* endpoint) {
  const auto* app_endpoint = reinterpret_cast<const AppEndpoint*>(endpoint);
  return app_endpoint != nullptr && app_endpoint->is_on_gpu() ? app_endpoint->device() : -1;
}

int64_t mr_endpoint_max_frames(const mr_endpoint* endpoint) {
  return endpoint != nullptr ? reinterpret_cast<const AppEndpoint*>(endpoint)->max_frames() : 0;
}

int mr_endpoint_acquire(mr_endpoint* endpoint, int64_t frames, double timeout_s, mr_loan* loan) {
  return guard([&] {
    mr_loan ours{};
    ours.size = read_loan(loan).size;
    const int status = endpoint_of(endpoint).acquire(frames, as_timeout(timeout_s), ours);
    std::memcpy(loan, &ours, std::min(ours.size, MR_LOAN_SIZE));
    return status;
  });
}

int mr_endpoint_commit(mr_endpoint* endpoint, const mr_loan* loan, int64_t frames) {
  return give_back(endpoint, true, loan, frames);
}

int mr_endpoint_release(mr_endpoint* endpoint, const mr_loan* loan) { return give_back(endpoint, false, loan, 0); }

int mr_endpoint_close(mr_endpoint* endpoint) {
  return guard([&] { endpoint_of(endpoint).close(); });
}
