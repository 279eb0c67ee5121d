# A script: writes the bytes of INPUT to OUTPUT as the C array SYMBOL. See Kernels.cmake.
file(READ ${INPUT} digits HEX)
string(REPEAT "." 48 line)
string(REGEX REPLACE "(${line})" "\\1\n" digits "${digits}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "#include <stddef.h>\n"
  "_Alignas(16) const unsigned char ${SYMBOL}[] = {\n${bytes}0};\n"
  "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
