# What the walk reads and writes in place, as CPython's own headers declare it.

from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport uint8_t

cdef extern from "internal/pycore_dict.h":
    ctypedef struct PyDictUnicodeEntry:
        PyObject* me_key
        PyObject* me_value  # NULL in a deleted entry

    ctypedef struct PyDictKeysObject:
        uint8_t dk_kind
        Py_ssize_t dk_nentries

    ctypedef struct PyDictValues:
        PyObject** values  # by position among the keys; NULL where the dict lacks one

    # Keys that are all exact `str`, each beside its value
    int DICT_KEYS_UNICODE
    int DICT_KEYS_GENERAL  # any keys; the third kind are shared ones, all exact `str`
    PyDictUnicodeEntry* DK_UNICODE_ENTRIES(PyDictKeysObject*)

cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        Py_ssize_t offset

cdef extern from "Python.h":
    ctypedef struct PyDictObject:
        Py_ssize_t ma_used
        PyDictKeysObject* ma_keys
        PyDictValues* ma_values  # NULL, unless the keys are shared with other dicts

    ctypedef struct PyHeapTypeObject:
        PyDictKeysObject* ht_cached_keys

    ctypedef struct setentry:
        PyObject* key

    ctypedef struct PySetObject:
        Py_ssize_t used, mask
        setentry* table

    ctypedef struct PyListObject:
        PyObject** ob_item
        Py_ssize_t allocated

    ctypedef struct PyTupleObject:
        PyObject** ob_item

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

    ctypedef int (*visitproc)(PyObject*, void*) noexcept

    ctypedef struct TypeSlots "PyTypeObject":
        Py_ssize_t tp_basicsize
        unsigned long tp_flags
        object (*tp_alloc)(TypeSlots*, Py_ssize_t)
        object (*tp_new)(TypeSlots*, object, PyObject*)
        int (*tp_init)(object, object, PyObject*) except -1
        int (*tp_clear)(PyObject*) noexcept
        int (*tp_traverse)(PyObject*, visitproc, void*) noexcept

    TypeSlots PyDict_Type, PyFloat_Type, PyList_Type, PyLong_Type, PySet_Type
    TypeSlots PyBaseObject_Type, PyBool_Type, PyTuple_Type, PyType_Type, PyUnicode_Type

    TypeSlots* Py_TYPE(PyObject*)
    Py_ssize_t Py_REFCNT(PyObject*)
    Py_ssize_t Py_SIZE(PyObject*)
    void Py_SET_SIZE(PyObject*, Py_ssize_t)
    void Py_INCREF(PyObject*)
    void Py_DECREF(PyObject*)
    void Py_XDECREF(PyObject*)
    PyObject* Py_None
    PyObject* Py_True
    PyObject* Py_False

    const int PY_MINOR_VERSION
    const unsigned long Py_TPFLAGS_MANAGED_DICT
    const Py_ssize_t POINTER_SIZE "SIZEOF_VOID_P"

    bint PyTuple_Check(PyObject*)
    double PyFloat_AS_DOUBLE(PyObject*)
    long long PyLong_AsLongLongAndOverflow(PyObject*, int*)
    bint PyDict_Next(PyObject*, Py_ssize_t*, PyObject**, PyObject**)
    object PyDict_Copy(PyObject*)
    object PyList_GetSlice(PyObject*, Py_ssize_t, Py_ssize_t)
    object PyObject_GenericGetDict(object, void*)
    int PyObject_GenericSetDict(object, object, void*) except -1
    int PyObject_GenericSetAttr(object, object, object) except -1

    bint PyType_IS_GC(TypeSlots*)
    bint PyObject_IS_GC(PyObject*)
    bint PyObject_GC_IsTracked(PyObject*)
    void PyObject_GC_Track(PyObject*)
    void PyObject_GC_UnTrack(PyObject*)
    bint PyGC_Disable()
    bint PyGC_Enable()
    int PyErr_CheckSignals() except -1

ctypedef PyObject* Object
ctypedef PyObject** Objects

cdef inline Objects tuple_items(Object sequence) noexcept:
    return (<PyTupleObject*>sequence).ob_item
