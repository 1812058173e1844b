noinst_LTLIBRARIES += src/report/libreport.la
src_report_libreport_la_CXXFLAGS = $(GUEST_CXXFLAGS)
src_report_libreport_la_SOURCES = \
    src/report/allocations.cpp src/report/allocations.hpp \
    src/report/call_data.hpp \
    src/report/call_sites.cpp src/report/call_sites.hpp \
    src/report/calls.cpp src/report/calls.hpp \
    src/report/collector.cpp src/report/collector.hpp \
    src/report/copies.cpp src/report/copies.hpp \
    src/report/cpu_access.cpp src/report/cpu_access.hpp \
    src/report/deaths.cpp src/report/deaths.hpp \
    src/report/diagnosis.cpp src/report/diagnosis.hpp \
    src/report/finding.hpp \
    src/report/job_report.cpp src/report/job_report.hpp \
    src/report/name_key.hpp \
    src/report/nvtx.cpp src/report/nvtx.hpp \
    src/report/output.cpp src/report/output.hpp \
    src/report/output_buffer.cpp src/report/output_buffer.hpp \
    src/report/own_stack.cpp src/report/own_stack.hpp \
    src/report/process_info.cpp src/report/process_info.hpp \
    src/report/python.cpp src/report/python.hpp \
    src/report/render.hpp \
    src/report/render_json.cpp \
    src/report/render_text.cpp \
    src/report/report_data.hpp \
    src/report/signals.cpp src/report/signals.hpp \
    src/report/site.cpp src/report/site.hpp \
    src/report/span.cpp src/report/span.hpp \
    src/report/timeline.cpp src/report/timeline.hpp \
    src/report/transfers.cpp src/report/transfers.hpp
