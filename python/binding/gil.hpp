// The GIL, for threads that may outlive the interpreter. Python ends a thread that asks for it too
// late by unwinding its stack, which through C++ would abort the process. Such a thread sleeps instead.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>

namespace millrace::python {

namespace nb = nanobind;

/// Once it is set, pipelines leave Python alone.
inline std::atomic<bool> is_exiting = false;

template <class Body>
void sleep_if_unwound(Body body) {
  try {
    body();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

template <class Body>
auto without_gil(Body body) {
  struct Released {
    PyThreadState* state = PyEval_SaveThread();
    ~Released() {
      sleep_if_unwound([&] { PyEval_RestoreThread(state); });
    }
  } const released;
  return body();
}

template <class Body>
void with_gil(Body body) {
  struct Held {
    PyGILState_STATE state{};
    ~Held() { PyGILState_Release(state); }
  };
  sleep_if_unwound([&] {
    const Held held{PyGILState_Ensure()};
    sleep_if_unwound(body);
  });
}

}  // namespace millrace::python
