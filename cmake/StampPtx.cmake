# A script: copies the PTX in INPUT to OUTPUT, declaring ISA 8.0, the newest that a CUDA 12.0 driver takes.
file(READ ${INPUT} ptx)
if(NOT ptx MATCHES "\n\\.version [0-9]+\\.[0-9]+")
  message(FATAL_ERROR "${INPUT} has no .version directive")
endif()
string(REPLACE "${CMAKE_MATCH_0}" "\n.version 8.0" ptx "${ptx}")
file(WRITE ${OUTPUT} "${ptx}")
