// Holds a Python function for the pipeline's threads.
#pragma once

#include <memory>
#include <millrace/stage/error.hpp>

#include "gil.hpp"

namespace millrace::python {

/// A Python object that a pipeline's threads may copy, drop and use, none of which needs the GIL held.
class Callback {
 public:
  Callback() = default;
  explicit Callback(nb::object object) : object_(object.release().ptr(), drop) {}

  /// Calls `body` with the object and the GIL. A Python exception comes out as a std::runtime_error.
  template <class Body>
  void use(Body body) const {
    if (is_exiting) fail("Python is exiting");
    with_gil([&] {
      try {
        body(nb::handle(object_.get()));
      } catch (const nb::python_error& error) {
        fail(nb::str(error.value()).c_str());
      }
    });
  }

 private:
  static void drop(PyObject* object) {
    if (!is_exiting) with_gil([&] { Py_DECREF(object); });
  }

  std::shared_ptr<PyObject> object_;
};

}  // namespace millrace::python
