#include "api/embedded_pipeline.hpp"

#include <filesystem>

#include "config/variables.hpp"
#include "config/yaml_parser.hpp"
#include "plan/planner.hpp"
#include "runtime/target.hpp"

namespace millrace {
namespace {

/// The pipeline whose log callback the calling thread is in, or null.
thread_local const EmbeddedPipeline* logging = nullptr;

}  // namespace

EmbeddedPipeline::~EmbeddedPipeline() {
  // The stages may still call in, so the run must be over before any member is destroyed.
  if (run_) run_->abandon();
}

std::unique_lock<std::mutex> EmbeddedPipeline::lock_for_edit(const char* what) {
  std::unique_lock lock(mutex_);
  if (phase_ != Phase::draft)
    throw ConfigError(text("cannot ", what, ", since the pipeline has been started; it runs once"));
  return lock;
}

void EmbeddedPipeline::load(std::string yaml, std::string file) {
  const auto lock = lock_for_edit("load a config");
  if (std::exchange(is_loaded_, true)) throw ConfigError("the pipeline has a config already");
  draft_.yaml = std::move(yaml);
  draft_.file = std::move(file);
}

void EmbeddedPipeline::add_stage(const std::string& yaml) {
  const auto lock = lock_for_edit("add a stage");
  const std::string origin = text("added stage ", draft_.added_stages.size() + 1);
  Node stage = parse_yaml(yaml, origin, false);
  if (stage.kind != Node::Kind::map) throw ConfigError({origin}, "a stage is a map, such as {type: fft, size: 1024}");
  draft_.added_stages.push_back(std::move(stage));
}

void EmbeddedPipeline::add_plugin_dir(const std::string& folder) {
  const auto lock = lock_for_edit("add a plugin folder");
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
    throw ConfigError(text("no plugin folder '", folder, "'"));
  plugin_dirs_.push_back(folder);
}

void EmbeddedPipeline::define(const mr_stage_type& type) {
  const auto lock = lock_for_edit("define a stage type");
  if (type.name == nullptr || *type.name == '\0') throw ConfigError("a stage type needs a name");
  for (const auto& known : types_) {
    if (lower_case(known.first) == lower_case(type.name))
      throw ConfigError(text("'", type.name, "' is defined already"));
  }
  auto& [name, kept] = types_.emplace_back(type.name, type);
  kept.name = name.c_str();
  kept.size = MR_STAGE_TYPE_SIZE;
}

void EmbeddedPipeline::on_log(Log log) {
  const auto lock = lock_for_edit("set the log callback");
  log_ = std::move(log);
}

std::optional<std::int64_t> EmbeddedPipeline::set(const std::string& key, const std::string& value,
                                                  const std::optional<std::string>& at) {
  ChangeRequest request{{parse_override(key, value, key)}};
  if (at) request.at = parse_when(*at, {key});
  Override& setting = request.settings[0];
  if (const std::scoped_lock lock(mutex_); phase_ == Phase::draft) {
    if (request.at) {
      // As without a time, a later call replaces an earlier one, and null takes it back.
      std::erase_if(added_changes_, [&](const ChangeRequest& earlier) {
        return earlier.settings[0].value.where.file == key && earlier.at->written == request.at->written;
      });
      if (setting.value.kind != Node::Kind::null) added_changes_.push_back(std::move(request));
      return MR_UNKNOWN;
    }
    const auto erased = std::erase_if(draft_.overrides, [&](const Override& earlier) {
      return earlier.owner == setting.owner && earlier.value.key == setting.value.key;
    });
    if (erased == 0 || setting.value.kind != Node::Kind::null) draft_.overrides.push_back(std::move(setting));
    return 0;
  }
  if (setting.owner == "engine" || setting.owner == "vars")
    throw ConfigError(text("cannot set ", key, ", since the pipeline has been started"));
  // The stage's blocks in flight may be waiting to log.
  if (logging == this) throw ConfigError("a live parameter cannot be set from the log callback");
  Run& started = ready_run();
  Problems problems;
  Variables(vars_, folder_, problems).expand(setting.value);
  problems.raise();
  const auto frames = started.change(request);
  return frames ? std::optional(frames->front()) : std::nullopt;
}

PlannedPipeline EmbeddedPipeline::build_plan(const Log& log) {
  if (!is_loaded_ && draft_.added_stages.empty())
    throw ConfigError("the pipeline has no stages; load a config, or add some");
  Config config = parse_config(draft_);
  vars_ = config.vars;
  folder_ = config.folder;
  config.is_controlled = true;
  for (ChangeRequest request : added_changes_) {
    if (Variables(vars_, folder_, config.problems).expand(request.settings[0].value))
      config.schedule.push_back(std::move(request));
  }
  const Target target = choose_target(config, false, log);
  Registry registry(plugin_search_path(plugin_dirs_, config.plugin_dirs));
  for (const auto& type : types_) registry.add(&type.second);
  PlannedPipeline planned = make_plan(config, registry, target, log);
  check_plugin_code(planned.plan, registry, false, log);
  return planned;
}

void EmbeddedPipeline::start() {
  std::unique_lock lock = lock_for_edit("start");
  phase_ = Phase::starting;
  RunOptions options = RunOptions::from_environment(Clock::now());
  options.is_embedded = true;
  const Log log = [this](std::uint32_t level, const std::string& message) {
    const std::scoped_lock one_at_a_time(log_mutex_);
    const EmbeddedPipeline* const before = std::exchange(logging, this);
    if (log_) log_(level, message);
    logging = before;
  };
  try {
    // Planning calls stages and the log, which may call back in.
    lock.unlock();
    PlannedPipeline planned = build_plan(log);
    std::unique_ptr<Backend> gpu = open_gpu(planned.plan);
    lock.lock();
    run_ = std::make_unique<Run>(std::move(planned), std::move(gpu), log, options);
  } catch (const std::exception&) {
    if (!lock.owns_lock()) lock.lock();
    phase_ = Phase::draft;
    throw;
  }
  phase_ = Phase::started;
  lock.unlock();
  // This waits even for a stalled stage, which may be waiting for the reader of a pipe.
  if (!run_->await_ready()) fail(run_->error());
  forward_stop();
}

void EmbeddedPipeline::forward_stop() {
  std::unique_lock lock(mutex_);
  if (phase_ != Phase::started || !is_stop_requested_) return;
  const bool discards = discards_;
  lock.unlock();
  run_->stop();
  if (!discards || !run_->is_ready()) return;
  for (AppEndpoint& endpoint : run_->endpoints()) endpoint.close();
}

void EmbeddedPipeline::stop(bool discard) {
  {
    const std::scoped_lock lock(mutex_);
    is_stop_requested_ = true;
    discards_ |= discard;
  }
  forward_stop();
}

void EmbeddedPipeline::stop_when_read() {
  Run& started = ready_run();
  started.stop_when_read();
  for (AppEndpoint& endpoint : started.endpoints()) endpoint.close();
}

Run& EmbeddedPipeline::run() {
  const std::scoped_lock lock(mutex_);
  if (phase_ != Phase::started) throw ConfigError("the pipeline has not been started");
  return *run_;
}

Run& EmbeddedPipeline::ready_run() {
  Run& started = run();
  if (started.is_calling() && !started.is_ready()) throw ConfigError("the pipeline is still starting");
  if (!started.await_ready_unless_stalled()) fail(started.error());
  return started;
}

bool EmbeddedPipeline::wait(std::chrono::duration<double> timeout) {
  Run& started = run();
  if (started.is_calling() || logging == this) throw ConfigError("a pipeline's own stages and log cannot wait for it");
  if (!started.wait_for(timeout)) return false;
  if (const Statistics end = started.statistics(); end.status == RunStatus::failed) fail(end.error);
  return true;
}

AppEndpoint& EmbeddedPipeline::endpoint(bool source, const char* name) {
  Strings names;
  AppEndpoint* last = nullptr;
  for (AppEndpoint& each : ready_run().endpoints()) {
    if (each.is_source() != source) continue;
    if (name != nullptr && each.stage().name == name) return each;
    names.push_back(each.stage().name);
    last = &each;
  }
  const char* kind = source ? "app_source" : "app_sink";
  if (last == nullptr) throw ConfigError(text("the pipeline has no ", kind));
  if (name != nullptr) throw ConfigError(text("no ", kind, " is named '", name, "'", suggest(name, names)));
  if (names.size() > 1) throw ConfigError(text("say which ", kind, " is meant: ", join(names)));
  return *last;
}

}  // namespace millrace
