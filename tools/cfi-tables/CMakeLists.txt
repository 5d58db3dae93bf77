cmake_minimum_required(VERSION 3.21)
project(cfi-tables C CXX ASM)

find_package(LLVM 19.1 REQUIRED CONFIG)
include(GNUInstallDirs)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/adelie)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/adelie)
set(CMAKE_INSTALL_RPATH ${LLVM_LIBRARY_DIR})
get_filename_component(TOP ${CMAKE_SOURCE_DIR}/../.. ABSOLUTE)

include_directories(${CMAKE_SOURCE_DIR} ${TOP}/sys)
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS})
add_compile_definitions(LLVM_BINDIR="${LLVM_TOOLS_BINARY_DIR}")
add_compile_options(-Wall -Wextra -Wno-unused-parameter
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")

# These run inside clang, as a pass plugin, and in the command.
file(GLOB SHARED CONFIGURE_DEPENDS
  support/*.cpp facts/*.cpp rewrite/*.cpp isolate/*.cpp)
file(GLOB COMMAND CONFIGURE_DEPENDS
  driver/*.cpp solve/*.cpp link/*.cpp verify/*.cpp report/*.cpp)

add_library(shared OBJECT ${SHARED})
add_library(cfi-plugin MODULE $<TARGET_OBJECTS:shared>)
set_target_properties(cfi-plugin PROPERTIES PREFIX "")
target_link_libraries(cfi-plugin LLVM)

add_executable(cfi-tables ${COMMAND} $<TARGET_OBJECTS:shared>
  ${TOP}/sys/security/cfi/cfi_flow.c ${TOP}/sys/security/cfi/cfi_table.c
  ${TOP}/sys/security/cfi/cfi_returns.c)
target_link_libraries(cfi-tables LLVM)

# The benchmark of the link is the command with another main.
add_executable(cfi-scale ${TOP}/bench/scale.cpp $<TARGET_OBJECTS:shared>
  $<FILTER:$<TARGET_OBJECTS:cfi-tables>,EXCLUDE,/Main[.]cpp[.]o$>)
target_link_libraries(cfi-scale LLVM)

# Linked into every hardened hosted program.
add_library(cfi-runtime STATIC runtime/violation.c runtime/returns.c
  ${TOP}/sys/security/cfi/cfi_miss.S ${TOP}/sys/security/cfi/cfi_return_miss.S)
set_source_files_properties(runtime/returns.c
  PROPERTIES COMPILE_OPTIONS "-O2;-mgeneral-regs-only")
target_compile_options(cfi-runtime PRIVATE -fno-jump-tables)

file(GLOB DATA CONFIGURE_DEPENDS *.rules report/*.html)
foreach(file ${DATA})
  get_filename_component(name ${file} NAME)
  configure_file(${file} lib/adelie/${name} COPYONLY)
endforeach()

set(LINKER ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cfi-tables-ld)
file(CREATE_LINK ../../bin/cfi-tables ${LINKER} SYMBOLIC)

add_subdirectory(${TOP}/usr.sbin/kruiserd kruiserd)

install(TARGETS cfi-tables DESTINATION bin)
install(TARGETS cfi-plugin cfi-runtime DESTINATION lib/adelie)
install(FILES ${DATA} ${LINKER} DESTINATION lib/adelie)
