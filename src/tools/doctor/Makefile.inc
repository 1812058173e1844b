noinst_LTLIBRARIES += src/tools/doctor/libdoctor.la
src_tools_doctor_libdoctor_la_SOURCES = \
    src/tools/doctor/diagnosis.hpp \
    src/tools/doctor/doctor.cpp \
    src/tools/doctor/libraries.cpp src/tools/doctor/libraries.hpp \
    src/tools/doctor/mpi.cpp \
    src/tools/doctor/render.cpp \
    src/tools/doctor/routing.cpp \
    src/tools/doctor/settings.cpp src/tools/doctor/settings.hpp \
    src/tools/doctor/ucx.cpp
