# What the engine reads and writes in place, as CPython's own headers declare it. Other folders use
# the functions, and never the fields. The accessors at the end are here so that C can inline them.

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

    ctypedef struct PyASCIIObject:
        Py_ssize_t hash

    ctypedef struct PyCompactUnicodeObject:
        const char* utf8
        Py_ssize_t utf8_length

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
    void Py_XINCREF(PyObject*)
    void Py_DECREF(PyObject*)
    void Py_XDECREF(PyObject*)
    PyObject* Py_None
    PyObject* Py_True
    PyObject* Py_False

    const int PY_MINOR_VERSION
    const unsigned long Py_TPFLAGS_MANAGED_DICT
    const Py_ssize_t POINTER_SIZE "SIZEOF_VOID_P"

    bint PyTuple_Check(PyObject*)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject*)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject*)
    void* PyUnicode_DATA(PyObject*)
    const char* PyUnicode_AsUTF8AndSize(PyObject*, Py_ssize_t*) except NULL
    PyObject* PyLong_FromLongLong(long long) except NULL
    PyObject* PyLong_FromUnsignedLongLong(unsigned long long) except NULL
    PyObject* PyFloat_FromDouble(double) except NULL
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

cdef inline Objects list_items(Object sequence) noexcept:
    return (<PyListObject*>sequence).ob_item

cdef inline Py_ssize_t list_capacity(Object sequence) noexcept:
    return (<PyListObject*>sequence).allocated

cdef inline Py_ssize_t dict_size(Object fields) noexcept:
    return (<PyDictObject*>fields).ma_used

cdef inline Objects slot_at(Object instance, Py_ssize_t offset) noexcept:
    return <Objects>(<char*>instance + offset)

cdef inline void replace(Objects place, Object value) noexcept:
    """Take over the reference to `value`, and release the one that was in its place, if any."""
    cdef Object old = place[0]
    place[0] = value
    Py_XDECREF(old)

cdef inline char* ascii_data(Object text) noexcept:
    """The characters of a compact ASCII string. They follow a header of more than 32 bytes."""
    return <char*>(<PyASCIIObject*>text + 1)

cdef inline const char* cached_utf8(Object text, Py_ssize_t* size) noexcept:
    """The UTF-8 form of any other string, or NULL if nothing has asked for it yet."""
    size[0] = (<PyCompactUnicodeObject*>text).utf8_length
    return (<PyCompactUnicodeObject*>text).utf8

cdef inline Py_ssize_t cached_hash(Object text) noexcept:
    """The hash of a string, or -1 if nothing has asked for it yet."""
    return (<PyASCIIObject*>text).hash

cdef inline const char* set_table(Object members) noexcept:
    return <char*>(<PySetObject*>members).table

cdef inline Py_ssize_t set_table_size(Object members) noexcept:
    """In bytes."""
    return ((<PySetObject*>members).mask + 1) * sizeof(setentry)
