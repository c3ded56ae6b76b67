# A script: writes OUTPUT, which defines cuda/runtime/sources.h with the text of FILES, all below ROOT.

set(rows "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  file(RELATIVE_PATH name ${ROOT} ${file})
  string(REPLACE "sorus/cuda/kernels/std/" "" name ${name})
  string(APPEND rows "{\"${name}\", R\"sorus(${text})sorus\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"sorus/cuda/runtime/sources.h\"
std::span<const sorus::cuda::SourceFile> sorus::cuda::embedded_sources() {
static constexpr SourceFile kFiles[] = {
${rows}};
return kFiles;
}
")
