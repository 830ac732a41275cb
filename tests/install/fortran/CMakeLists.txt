# A user's Fortran project, which install.sh builds against the installed package.
cmake_minimum_required(VERSION 3.10)
project(client Fortran)

find_package(ndmove REQUIRED COMPONENTS fortran)
if(NOT EXISTS "${ndmove_FORTRAN_SOURCE_DIR}/ndmove.f90")
  message(FATAL_ERROR "The module's source is not in ${ndmove_FORTRAN_SOURCE_DIR}")
endif()

add_executable(assembly "${EXAMPLES}/fortran/assembly.f90")
target_link_libraries(assembly PRIVATE ndmove::fortran)
