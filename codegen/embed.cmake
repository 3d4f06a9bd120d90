# Writes OUTPUT, a C file that defines prelude_file() over the files in FOLDER.
file(GLOB names RELATIVE "${FOLDER}" "${FOLDER}/*")
set(arrays "")
set(tests "")
foreach(name IN LISTS names)
  string(MAKE_C_IDENTIFIER "file_${name}" array)
  file(READ "${FOLDER}/${name}" bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(APPEND arrays "static const char ${array}[] = {${bytes} 0};\n")
  string(APPEND tests "    if (strcmp(name, \"${name}\") == 0)\n        return ${array};\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"codegen/source/prelude.h\"\n\n#include <string.h>\n\n${arrays}\n"
     "const char *prelude_file(const char *name) {\n${tests}    return NULL;\n}\n")
