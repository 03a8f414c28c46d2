// The C++ side of a stage that is a Python function.
#pragma once

#include <millrace/pipeline.hpp>

#include "callback.hpp"

namespace millrace::python {

/// A parameter's name, and whether it is required.
using ParamList = std::vector<std::pair<std::string, bool>>;

/// A stage type whose work is done by a StageRunner of millrace/_function_stages.py, which `make_runner` makes for each
/// stage.
class PythonStage {
 public:
  PythonStage(Callback make_runner, ParamList params, bool is_sink)
      : make_runner_(std::move(make_runner)), params_(std::move(params)), values_(params_.size()), is_sink_(is_sink) {}

  void describe(Description& stage);
  void configure(Setup& setup);
  void process(CpuBlock block) const;

 private:
  Callback make_runner_;
  ParamList params_;
  std::vector<Value> values_;
  bool is_sink_;
  Callback runner_;
  Stream input_;
};

}  // namespace millrace::python
