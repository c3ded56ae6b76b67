find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(sorus_tests ${test_sources})
target_link_libraries(sorus_tests PRIVATE Sorus::sorus GTest::gmock_main)
target_precompile_headers(sorus_tests PRIVATE <gmock/gmock.h> ${common_headers})
gtest_discover_tests(sorus_tests DISCOVERY_MODE PRE_TEST)

# The discovered tests use the best instruction set that the processor has.
foreach(isa IN LISTS instruction_sets)
  add_test(NAME Kernels.${isa} COMMAND sorus_tests --gtest_filter=*Kernels.*)
  set_tests_properties(Kernels.${isa} PROPERTIES ENVIRONMENT SORUS_CPU_ISA=${isa})
  add_test(NAME Symbols.${isa} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa}
    "-DOBJECTS=$<TARGET_OBJECTS:sorus_${isa}>" -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
endforeach()
