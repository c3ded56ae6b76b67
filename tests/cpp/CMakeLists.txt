find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(sorus_tests ${test_sources})
target_link_libraries(sorus_tests PRIVATE Sorus::sorus GTest::gmock_main)
gtest_discover_tests(sorus_tests DISCOVERY_MODE PRE_TEST)
