cmake_minimum_required(VERSION 3.21)
project(longhaul VERSION 0.1.0 DESCRIPTION "Tuner and analyzer for RDMA over long links" LANGUAGES C)

set(LH_SANITIZERS "" CACHE STRING "The value of -fsanitize, if any")
option(LH_WERROR "Treat warnings as errors" OFF)
option(LH_TESTS "Build the tests and benchmarks" OFF)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs librdmacm)
pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET zlib libzstd)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

# For tests/lab/test_boost.py, the preloaded library and a program for it are also built with each of these.
if(LH_TESTS AND NOT LH_SANITIZERS AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    set(LH_LAB_SANITIZERS address thread)
endif()

add_subdirectory(core)
add_subdirectory(preload)
add_subdirectory(bdp)
add_subdirectory(capture)
add_subdirectory(advisors)
add_subdirectory(tools)
add_subdirectory(packaging)

if(LH_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
