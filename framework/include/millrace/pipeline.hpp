// Millrace inside a C++ program. This is millrace.h with owners and exceptions; that says what each call does.
#pragma once

#include <functional>
#include <memory>
#include <millrace/pipeline/at.hpp>
#include <millrace/pipeline/endpoint.hpp>
#include <millrace/pipeline/function_stage.hpp>
#include <millrace/pipeline/yaml.hpp>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// Its destructor stops it and waits. Functions throw millrace::Error.
class Pipeline {
 public:
  /// With no stages yet.
  Pipeline() : state_(std::make_unique<State>()) {
    if (handle() == nullptr) throw std::bad_alloc();
  }
  static Pipeline from_file(const std::filesystem::path& path) {
    Pipeline made;
    detail::checked(mr_pipeline_load_file(made.handle(), path.c_str()));
    return made;
  }
  static Pipeline from_yaml(const std::string& yaml) {
    Pipeline made;
    detail::checked(mr_pipeline_load_yaml(made.handle(), yaml.c_str()));
    return made;
  }

  /// A stage, as in add("fft", {{"size", 1024}, {"window", "hann"}}). `name`, `from` and `place` go among the
  /// parameters.
  Pipeline& add(const std::string& type, std::initializer_list<std::pair<std::string_view, Yaml>> params = {}) {
    const std::string stage = "{type: " + Yaml(type).str() + ", " + Yaml::map(params).str().substr(1);
    detail::checked(mr_pipeline_add_stage(handle(), stage.c_str()));
    return *this;
  }
  Pipeline& add_plugin_dir(const std::filesystem::path& folder) {
    detail::checked(mr_pipeline_add_plugin_dir(handle(), folder.c_str()));
    return *this;
  }

  /// A stage type, written as for stage.hpp.
  template <class Stage>
  Pipeline& define(const std::string& type) {
    return define_abi(detail::Adapter<Stage>::type(type.c_str()));
  }
  /// Likewise, but each stage of the type starts as a copy of `prototype`.
  template <class Stage>
    requires requires(Stage stage, Description& description) { stage.describe(description); }
  Pipeline& define(const std::string& type, Stage prototype) {
    return define_abi(detail::Adapter<Stage>::type(type.c_str(), keep(std::move(prototype))));
  }
  /// A stage type that calls function(std::span<const In>, std::span<Out>) on each block, in order. Frames keep their
  /// shape. With no `Out` it is a sink. A function that also takes a cudaStream_t runs on the GPU.
  template <class In, class Out = void, class Function>
    requires(!std::is_same_v<In, Function>)
  Pipeline& define(const std::string& type, Function function) {
    return define(type, detail::FunctionStage<In, Out, Function>{std::move(function)});
  }

  /// What `log` throws is ignored.
  Pipeline& on_log(std::function<void(std::uint32_t level, std::string_view message)> log) {
    using Log = decltype(log);
    const auto call = [](void* data, std::uint32_t level, const char* message) {
      try {
        (*static_cast<Log*>(data))(level, message);
      } catch (...) {  // NOLINT(bugprone-empty-catch)
      }
    };
    detail::checked(mr_pipeline_on_log(handle(), call, &keep(std::move(log))));
    return *this;
  }

  /// Returns the first frame that the value holds for; nothing if the stage has ended.
  std::optional<std::int64_t> set(const std::string& key, const Yaml& value) { return set_at(key, value, nullptr); }
  /// Likewise for a live parameter, from the first step that begins at or after `at`.
  std::optional<std::int64_t> set(const std::string& key, const Yaml& value, const At& at) {
    return set_at(key, value, at.str().c_str());
  }

  void start() { detail::checked(mr_pipeline_start(handle())); }
  void stop(std::uint32_t how = MR_DRAIN) { detail::checked(mr_pipeline_stop(handle(), how)); }
  /// False at the time-out. Throws if the run has failed.
  bool wait(Timeout timeout = forever) {
    return detail::checked(mr_pipeline_wait(handle(), detail::seconds_of(timeout))) == MR_OK;
  }

  /// With no name, the only one.
  Source source(const std::string& name = "") { return Source(mr_pipeline_source(handle(), or_null(name))); }
  Sink sink(const std::string& name = "") { return Sink(mr_pipeline_sink(handle(), or_null(name))); }

  /// As JSON.
  std::string report() const {
    const char* json = mr_pipeline_report(handle());
    return json != nullptr ? json : throw Error(MR_INVALID, mr_error());
  }
  /// A field or counter of a stage; with `stage` empty, a field of the run.
  double statistic(const std::string& stage, const std::string& name) const {
    double value = 0;
    detail::checked(mr_pipeline_statistic(handle(), or_null(stage), name.c_str(), &value));
    return value;
  }

  mr_pipeline* handle() const { return state_ ? state_->handle : nullptr; }

 private:
  struct State {
    std::vector<std::shared_ptr<void>> kept;
    mr_pipeline* handle = mr_pipeline_create();

    ~State() { mr_pipeline_destroy(handle); }
  };

  static const char* or_null(const std::string& name) { return name.empty() ? nullptr : name.c_str(); }

  std::optional<std::int64_t> set_at(const std::string& key, const Yaml& value, const char* at) {
    std::int64_t frame = 0;
    const int status = detail::checked(mr_pipeline_set_at(handle(), key.c_str(), value.str().c_str(), at, &frame));
    return status == MR_OK ? std::optional(frame) : std::nullopt;
  }

  template <class T>
  T& keep(T value) {
    return *static_cast<T*>(state_->kept.emplace_back(std::make_shared<T>(std::move(value))).get());
  }

  Pipeline& define_abi(const mr_stage_type& type) {
    detail::checked(mr_pipeline_define(handle(), &type));
    return *this;
  }

  std::unique_ptr<State> state_;
};

}  // namespace millrace
