# Writes OUTPUT, which defines kernel_headers(): the text of every .rtc.cuh file under ROOT/lib, and of all that they include.
file(GLOB_RECURSE waiting RELATIVE ${ROOT} ${ROOT}/lib/*.rtc.cuh)
set(done)
set(entries "")
while(waiting)
  list(POP_FRONT waiting name)
  list(FIND done ${name} index)
  if(index LESS 0)
    list(APPEND done ${name})
    file(READ ${ROOT}/${name} text)
    string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
    string(REGEX MATCHALL "#include \"lib/[^\"]+" included "${text}")
    list(TRANSFORM included REPLACE "#include \"" "")
    list(APPEND waiting ${included})
  endif()
endwhile()
file(WRITE ${OUTPUT}.new "#include \"lib/jit/kernel_headers.hpp\"

std::span<const millrace::KernelHeader> millrace::kernel_headers() {
  static const KernelHeader all[] = {
${entries}  };
  return all;
}
")
# An unchanged file keeps its date, so nothing is linked again.
file(COPY_FILE ${OUTPUT}.new ${OUTPUT} ONLY_IF_DIFFERENT)
