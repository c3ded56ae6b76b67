# The compilers that we support, and the options that every target of ours shares.

set(oldest_GNU 11)
set(oldest_Clang 14)
set(oldest ${oldest_${CMAKE_CXX_COMPILER_ID}})
if(oldest AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest)
  message(FATAL_ERROR
    "Sorus needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, or later, for C++20. "
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Install a newer compiler and name it in the CXX environment variable.")
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno)
if(SORUS_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
