# The extension module sorus._core, and the copy of oneDNN that it uses in a wheel.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS ${source_root}/bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${binding_sources})
sorus_unite_folders(_core ${binding_sources})
target_link_libraries(_core PRIVATE Sorus::sorus)
target_precompile_headers(_core PRIVATE ${common_headers} ${source_root}/bindings/module.h)

# The standard library's templates would be exported too. If the system's libstdc++ came in with this
# module, it would call those copies, and crash in whichever package used it next.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(exports ${PROJECT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit__core; local: *; };\n")
  target_link_options(_core PRIVATE LINKER:--version-script=${exports})
endif()

# A second time for libraries that have libstdc++'s old strings: see bindings/aot_extra.h.
add_library(sorus_old_strings OBJECT ${source_root}/bindings/aot_extra.cpp)
target_include_directories(sorus_old_strings PRIVATE ${source_root})
target_compile_definitions(sorus_old_strings PRIVATE
  _GLIBCXX_USE_CXX11_ABI=0 SORUS_AOT_NAMESPACE=sorus::python::old_strings)
set_source_files_properties(${source_root}/bindings/aot_extra.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(_core PRIVATE sorus_old_strings)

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
  get_target_property(original DNNL::dnnl LOCATION)
  file(MAKE_DIRECTORY ${module_dir})
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${PATCHELF} --set-soname ${bundled} --output ${module_dir}/${bundled} ${original})
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${PATCHELF} --set-rpath $ORIGIN ${module_dir}/${bundled})
  set_target_properties(DNNL::dnnl PROPERTIES
    IMPORTED_LOCATION_RELEASE ${module_dir}/${bundled} IMPORTED_SONAME_RELEASE ${bundled})
  set_target_properties(_core PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endif()

nanobind_add_stub(_core_stub MODULE _core OUTPUT ${module_dir}/_core.pyi INCLUDE_PRIVATE
  PATTERN_FILE ${source_root}/bindings/stub_patterns.txt PYTHON_PATH ${module_dir} DEPENDS _core)
# Beside it, since Python would take a folder named _core for the module if that went missing.
nanobind_add_stub(_core_gpu_stub MODULE _core.gpu OUTPUT ${module_dir}/_core_gpu.pyi
  PYTHON_PATH ${module_dir} DEPENDS _core)

# `sorus explain` prints the manual's own sections.
add_custom_command(OUTPUT ${module_dir}/errors.md DEPENDS ${PROJECT_SOURCE_DIR}/docs/errors.md
  COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/docs/errors.md ${module_dir})
add_custom_target(explanations ALL DEPENDS ${module_dir}/errors.md)

if(SKBUILD)
  include(${CMAKE_CURRENT_LIST_DIR}/Wheel.cmake)
endif()
