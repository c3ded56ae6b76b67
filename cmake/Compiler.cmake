# The compilers that we support, and the options that every target of ours shares.

set(oldest_GNU 11)
set(oldest_Clang 16)
set(oldest ${oldest_${CMAKE_CXX_COMPILER_ID}})
if(oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
  message(FATAL_ERROR
    "Sorus needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, or later, for C++20. "
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Install a newer compiler and name it in the CXX environment variable.")
endif()

if(WIN32 AND NOT (MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  message(FATAL_ERROR
    "On Windows, Sorus needs MinGW-w64's GCC with POSIX threads, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_ID}. Name g++ in the CXX environment variable, and Ninja in "
    "CMAKE_GENERATOR.")
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Outside the vector loops, round as x86-64 does, which has no fused multiply-add there.
  add_compile_options(-ffp-contract=off)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Scheduling before it assigns registers, GCC hoists so many loads that a product's sums spill.
  add_compile_options(-fno-schedule-insns)
endif()
if(MINGW)
  # GCC keeps AVX registers on a stack that it cannot align to more than 16 bytes (its bug 54412).
  add_compile_options(-Wa,-muse-unaligned-vector-move)
endif()
if(SORUS_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# With SORUS_UNITY, the files of a folder share the work of parsing and instantiating templates.
function(sorus_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SORUS_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
