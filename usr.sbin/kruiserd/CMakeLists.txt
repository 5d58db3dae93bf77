# Part of the host tools' build. FreeBSD installs kruiserd by the Makefile.

add_library(kruiser-reader OBJECT cruise.c findings.c log.c search.c watch.c)
target_include_directories(kruiser-reader PUBLIC .)

add_executable(kruiserd kruiserd.c command.c report.c scanner.c source.c)
target_link_libraries(kruiserd kruiser-reader)
if(CMAKE_SYSTEM_NAME STREQUAL FreeBSD)
  target_sources(kruiserd PRIVATE bhyve.c)
  target_link_libraries(kruiserd vmmapi)
else()
  install(TARGETS kruiserd DESTINATION sbin)
endif()

add_executable(kruiser-scan ${TOP}/bench/scan.c)
target_include_directories(kruiser-scan PRIVATE ${TOP}/tests/kruiserd)
target_link_libraries(kruiser-scan kruiser-reader)
