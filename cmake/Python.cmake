# The extension module sorus._core, and the copy of oneDNN that is bundled with it.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS ${source_root}/bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${binding_sources})
target_link_libraries(_core PRIVATE Sorus::sorus)

# Outside a wheel build, the module goes beside the Python sources, ready to import from there.
if(SKBUILD)
  set(module_dir ${PROJECT_BINARY_DIR}/module)
else()
  set(module_dir ${PROJECT_SOURCE_DIR}/python/sorus)
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${module_dir})

if(SKBUILD AND dnnl_FOUND)
  # MindSpore and others ship a different libdnnl.so.3. Under a soname of our own, both can live in
  # one process.
  find_program(PATCHELF patchelf REQUIRED)
  set(bundled libsorus_dnnl.so.3)
  set_target_properties(_core PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_custom_command(TARGET _core POST_BUILD VERBATIM
    COMMAND ${PATCHELF} --set-soname ${bundled} --output ${module_dir}/${bundled}
            $<TARGET_FILE:DNNL::dnnl>
    COMMAND ${PATCHELF} --replace-needed $<TARGET_SONAME_FILE_NAME:DNNL::dnnl> ${bundled}
            $<TARGET_FILE:_core>)
  install(PROGRAMS ${module_dir}/${bundled} DESTINATION sorus)
endif()

nanobind_add_stub(_core_stub MODULE _core OUTPUT ${module_dir}/_core.pyi INCLUDE_PRIVATE
  PYTHON_PATH ${module_dir} DEPENDS _core)

install(TARGETS _core LIBRARY DESTINATION sorus)
install(FILES ${module_dir}/_core.pyi DESTINATION sorus)
