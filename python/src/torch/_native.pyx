# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""The compiled part of the PyTorch backend: a settled call, and the C functions that lifting needs.

It links nothing of PyTorch. It reads and makes tensors through DLPack's C exchange API.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_DECREF, Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memset

from c_api cimport *
from torch_api cimport *

import weakref

from graphtree import _errors

include "objects.pxi"
include "settings.pxi"
include "tensors.pxi"
include "blanks.pxi"
include "spares.pxi"
include "loans.pxi"
include "lane.pxi"
include "allocator.pxi"
include "tripwire.pxi"
include "body.pxi"
include "replay.pxi"
include "dispatch.pxi"
