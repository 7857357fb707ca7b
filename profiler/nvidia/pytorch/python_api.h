/* The functions of the process's CPython, found at run time so that one binary serves each release
 * from 3.12 on. They keep CPython's names. */
#pragma once

#include "common/error.h"

typedef struct kw_object kw_object; /* PyObject */

// clang-format off
#define KW_PYTHON_FUNCTIONS(X) \
    X(int, Py_IsInitialized, void) \
    X(int, Py_AddPendingCall, int (*)(void *), void *) \
    X(void, Py_DecRef, kw_object *) \
    X(kw_object *, Py_BuildValue, const char *, ...) \
    X(kw_object *, Py_CompileString, const char *, const char *, int) \
    X(int, PyGILState_Ensure, void) \
    X(void, PyGILState_Release, int) \
    X(void *, PyGILState_GetThisThreadState, void) \
    X(kw_object *, PyErr_GetRaisedException, void) \
    X(void, PyErr_SetRaisedException, kw_object *) \
    X(int, PyErr_GivenExceptionMatches, kw_object *, kw_object *) \
    X(void, PyErr_Clear, void) \
    X(kw_object *, PyEval_EvalCode, kw_object *, kw_object *, kw_object *) \
    X(kw_object *, PyEval_GetFrame, void) \
    X(kw_object *, PyFrame_GetBack, kw_object *) \
    X(kw_object *, PyFrame_GetCode, kw_object *) \
    X(int, PyFrame_GetLineNumber, kw_object *) \
    X(kw_object *, PyFrame_GetVar, kw_object *, kw_object *) \
    X(kw_object *, PyObject_CallFunction, kw_object *, const char *, ...) \
    X(kw_object *, PyCFunction_NewEx, void *, kw_object *, kw_object *) \
    X(kw_object *, PyObject_Type, kw_object *) \
    X(int, PyType_IsSubtype, kw_object *, kw_object *) \
    X(kw_object *, PyDict_GetItem, kw_object *, kw_object *) \
    X(kw_object *, PyDict_GetItemString, kw_object *, const char *) \
    X(int, PySet_Add, kw_object *, kw_object *) \
    X(kw_object *, PyLong_FromVoidPtr, void *) \
    X(const char *, PyBytes_AsString, kw_object *)
// clang-format on

#define KW_PYTHON_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    KW_PYTHON_FUNCTIONS(KW_PYTHON_MEMBER)
} kw_python_api;

/* Valid once kw_python_open has succeeded. */
extern kw_python_api kw_python;

bool kw_python_open(kw_error *err);
