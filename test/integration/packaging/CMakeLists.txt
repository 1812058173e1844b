cmake_minimum_required(VERSION 3.13)
project(consumer C)
set(CMAKE_C_STANDARD 99)

find_package(memlocus 99 QUIET)
if(memlocus_FOUND)
  message(FATAL_ERROR "a version from the future was found")
endif()

# As a project for release 0.1 would ask.
find_package(memlocus 0.1 REQUIRED COMPONENTS ${COMPONENTS})
foreach(component ${COMPONENTS})
  add_executable(${component} consumer.c)
  target_link_libraries(${component} memlocus::${component} "${DRIVER}")
endforeach()
target_link_libraries(mpi memlocus::memlocus)

add_executable(app consumer.c)
target_link_libraries(app "${DRIVER}")
include("${CMAKE_BINARY_DIR}/sample.cmake")
