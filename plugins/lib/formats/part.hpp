#pragma once

#include <optional>
#include <string>

#include "lib/formats/catalogue.hpp"
#include "lib/io/open_input.hpp"

namespace millrace {

/// One of the files that a recording is made of, with its format known.
struct Part : OpenInput {
  Part(const std::string& named, std::int64_t pipe_skip) : OpenInput(named, pipe_skip), path(named) {}

  std::string path;  ///< As the user named it.
  const Format* format = nullptr;
  std::optional<Header> header;  ///< If it was not in `input`.
};

/// Finds the format, if not given, from the content and then the name. A pipe is looked into only
/// if nothing says what its samples are. The first `skip` bytes of the file are left out.
Part open_part(const std::string& path, const std::optional<std::string>& format, std::int64_t skip,
               const SourceParams& params, Setup& setup);

/// Runs `body`, and puts the file and the format in front of the reason if it fails.
template <class Body>
auto reading_as(const Format& format, const std::string& file, Body body) {
  try {
    return body();
  } catch (const ParamError&) {
    throw;
  } catch (const std::runtime_error& reason) {
    fail("cannot read ", file, " as ", format.title, ": ", reason.what());
  }
}

}  // namespace millrace
