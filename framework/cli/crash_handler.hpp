// Handles fatal signals: prints the name of the stage that crashed, and lets the report be written.
#pragma once

namespace millrace {

void catch_crashes();

/// While one of these exists, a thread that crashes wakes the supervisor and waits up to 2 s, so that the thread which
/// made this can write the report. Only that thread may use it.
class CrashListener {
 public:
  CrashListener();
  CrashListener(const CrashListener&) = delete;
  CrashListener& operator=(const CrashListener&) = delete;
  ~CrashListener();

  /// The crash's message; null if there has been no crash.
  static const char* cause();
  /// Lets the crashed thread go on to end the process.
  [[noreturn]] static void resume_crash();
};

}  // namespace millrace
