"""DLPack with NumPy."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphtree as gt


class Old:
    """A producer from before version 1.0, which gives the plain struct."""

    def __init__(self, source):
        self.source = source
        self.__dlpack_device__ = source.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__(stream=stream)


@pytest.mark.parametrize("wrap", [lambda source: source, Old], ids=["versioned", "plain"])
@pytest.mark.parametrize("dtype", [each.name for each in gt.DType if each is not gt.bfloat16])
def test_memory_is_shared_both_ways(dtype, wrap):
    array = np.zeros((3, 4), dtype)
    ours = gt.from_dlpack(wrap(array.T[1:, ::2]))
    back = np.from_dlpack(wrap(ours))
    ours[2, 1] = 1
    assert array[2, 3] == back[2, 1] == array.sum() == 1
    assert (back.dtype, back.strides) == (array.dtype, array.T[1:, ::2].strides)


def test_scalars_empty_and_broadcast_arrays():
    broadcast = np.lib.stride_tricks.as_strided(np.arange(6.0), (2, 3), (0, 0))
    for array in np.array(2.0), np.ones((0, 3)), broadcast:
        assert_array_equal(gt.from_dlpack(array).numpy(), array, strict=True)
        assert_array_equal(np.from_dlpack(gt.tensor(array)), array, strict=True)


def test_the_producer_lives_until_its_last_use_ends():
    array = np.ones(4, np.float32)
    watch = weakref.ref(array)
    capsule = gt.from_dlpack(array)[1:].__dlpack__(max_version=(1, 0))
    del array
    gc.collect()
    assert watch() is not None
    del capsule
    assert watch() is None


def test_an_exported_result_is_never_overwritten(stream):
    add = gt.function(lambda x: x + 1)
    seen = []
    for i in range(50):
        seen.append(np.from_dlpack(add(gt.full(2, i))))
        stream.step()
    stream.close()
    assert [array[1] for array in seen] == list(range(1, 51))


def test_an_export_from_a_body_outlives_it():
    seen = []
    peek = gt.function(lambda x: seen.append(np.from_dlpack(x + 1)))
    for i in range(5):
        peek(gt.full(2, i))
    assert [array[0] for array in seen] == [1, 2, 3, 4, 5]


def test_an_export_flushes_a_lazy_stream():
    with gt.Stream(lazy=True):
        assert np.from_dlpack(gt.ones(2) * 5).tolist() == [5, 5]


def test_copies_on_request():
    array = np.arange(3.0)
    array.flags.writeable = False
    with pytest.raises(BufferError, match="read-only"):
        gt.from_dlpack(array)
    ours = gt.from_dlpack(array, copy=True)
    ours[0] = 9
    np.from_dlpack(ours, copy=True)[1] = 9
    assert (array.tolist(), ours.tolist(), ours.is_pinned) == ([0, 1, 2], [9, 1, 2], False)


def test_refusals():
    with pytest.raises(BufferError, match="negative stride"):
        gt.from_dlpack(np.arange(3)[::-1])
    with pytest.raises(TypeError, match="list does not offer"):
        gt.from_dlpack([1])
    with pytest.raises(BufferError, match="not on DLPack device"):
        gt.ones(1).__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="names no stream"):
        gt.ones(1).__dlpack__(stream=1)
    used = Old(np.ones(1))
    capsule = used.__dlpack__()
    used.__dlpack__ = lambda **options: capsule
    gt.from_dlpack(used)
    with pytest.raises(BufferError, match="not an unused"):
        gt.from_dlpack(used)
