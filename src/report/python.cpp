#include "report/python.hpp"

#include <unistd.h>

#include <cstring>

#include "base/shared.hpp"
#include "base/thread_id.hpp"
#include "hook/elf_object.hpp"

namespace mlc::report {
namespace {

using Object = void*;

// X(name, result, parameters...)
#define MLC_PYTHON_FUNCTIONS(X)                            \
    X(Py_AddPendingCall, int, int (*)(void*), void*)       \
    X(Py_DecRef, void, Object)                             \
    X(Py_IsInitialized, int)                               \
    X(PyErr_Clear, void)                                   \
    X(PyErr_Occurred, Object)                              \
    X(PyEval_GetFrame, Object)                             \
    X(PyFrame_GetBack, Object, Object)                     \
    X(PyFrame_GetCode, Object, Object)                     \
    X(PyFrame_GetLineNumber, int, Object)                  \
    X(PyGILState_Ensure, int)                              \
    X(PyGILState_GetThisThreadState, void*)                \
    X(PyGILState_Release, void, int)                       \
    X(PyObject_GetAttr, Object, Object, Object)            \
    X(PyUnicode_AsUTF8AndSize, const char*, Object, void*) \
    X(PyUnicode_InternFromString, Object, const char*)

constinit struct {
#define MLC_DECLARE(name, Result, ...) Result (*name)(__VA_ARGS__);
    MLC_PYTHON_FUNCTIONS(MLC_DECLARE)
#undef MLC_DECLARE
} python{};

constinit Shared<bool> is_bound;

bool bind(const hook::Object& object) {
    bool has_all = true;
#define MLC_BIND(name, ...)                                                                      \
    python.name =                                                                                \
        reinterpret_cast<decltype(python.name)>(const_cast<void*>(object.definition_of(#name))); \
    has_all = has_all && python.name != nullptr;
    MLC_PYTHON_FUNCTIONS(MLC_BIND)
#undef MLC_BIND
    return has_all;
}

bool is_python_thread() {
    return is_bound.load() && python.Py_IsInitialized() != 0 &&
           python.PyGILState_GetThisThreadState() != nullptr;
}

// It lasts as long as the code object.
const char* text_in(Object code, const char* attribute) {
    Object name = python.PyUnicode_InternFromString(attribute);
    Object value = name != nullptr ? python.PyObject_GetAttr(code, name) : nullptr;
    const char* const text =
        value != nullptr ? python.PyUnicode_AsUTF8AndSize(value, nullptr) : nullptr;
    python.Py_DecRef(value);
    python.Py_DecRef(name);
    if (text == nullptr) python.PyErr_Clear();
    return text != nullptr ? text : "?";
}

// A frame that is running keeps its code, and is kept by its thread.
Object borrowed(Object object) {
    python.Py_DecRef(object);
    return object;
}

const char* file_of(Object frame) {
    return text_in(borrowed(python.PyFrame_GetCode(frame)), "co_filename");
}

bool is_installed(const char* file) {
    return std::strstr(file, "/site-packages/") != nullptr ||
           std::strstr(file, "/dist-packages/") != nullptr;
}

}  // namespace

void look_for_python() {
    hook::for_each_object([](const hook::Object& object, const char* /*path*/) {
        if (!is_bound.load() && object.definition_of("Py_IsInitialized") != nullptr)
            is_bound.store(bind(object));
    });
}

void with_python_line(FunctionRef<void(const ScriptLine&)> visit) {
    if (!is_python_thread()) return;
    const int state = python.PyGILState_Ensure();
    if (Object innermost =
            python.PyErr_Occurred() == nullptr ? python.PyEval_GetFrame() : nullptr) {
        Object frame = innermost;
        while (frame != nullptr && is_installed(file_of(frame)))
            frame = borrowed(python.PyFrame_GetBack(frame));
        if (frame == nullptr) frame = innermost;
        visit({file_of(frame), text_in(borrowed(python.PyFrame_GetCode(frame)), "co_name"),
               python.PyFrame_GetLineNumber(frame)});
    }
    python.PyGILState_Release(state);
}

void call_from_python(int (*function)(void*), void* argument) {
    if (is_python_thread() && thread_id() == getpid()) python.Py_AddPendingCall(function, argument);
}

}  // namespace mlc::report
