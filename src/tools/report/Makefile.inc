if WITH_REPORT_COMMAND
bin_PROGRAMS += src/tools/memlocus-report
src_tools_memlocus_report_SOURCES = \
    src/tools/report/jobs.cpp src/tools/report/jobs.hpp \
    src/tools/report/main.cpp \
    src/tools/report/parse.cpp src/tools/report/parse.hpp \
    src/tools/report/rank.hpp \
    src/tools/report/read.cpp src/tools/report/read.hpp \
    src/tools/report/render.hpp \
    src/tools/report/render_html.cpp \
    src/tools/report/render_json.cpp \
    src/tools/report/render_text.cpp \
    src/tools/report/summary.cpp src/tools/report/summary.hpp \
    src/tools/report/symbols.cpp src/tools/report/symbols.hpp \
    src/tools/report/tables.cpp src/tools/report/tables.hpp
src_tools_memlocus_report_LDADD = src/tools/libcommand.la $(REPORT_COMMAND_LIBS)
endif
