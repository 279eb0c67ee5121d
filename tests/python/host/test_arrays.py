"""Conversions, views and their refusals."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphtree as gt


def test_default_dtypes():
    cases = [
        (1.5, "float32"),
        ([1], "int32"),
        (True, "bool"),
        (np.ones(1, ">f8"), "float64"),
        ([], "float32"),
    ]
    for data, dtype in cases:
        assert gt.tensor(data).dtype.name == dtype
        assert_array_equal(gt.tensor(data).numpy(), np.asarray(data, dtype), strict=True)


def test_bfloat16_rounds_to_nearest_even():
    found = gt.tensor([1 + 2**-8, 1 + 3 * 2**-8, -np.inf, np.nan], gt.bfloat16)
    assert_array_equal(gt.tensor(found).numpy(), [1, 1 + 2**-6, -np.inf, np.nan])
    assert found.view(gt.uint16)[0].item() == 0x3F80


def test_reshape_is_a_view_exactly_where_numpys_is():
    array = np.arange(48, dtype=np.float32).reshape(2, 4, 6)
    shapes = [(-1,), (2, -1), (-1, 2), (3, 1, -1), (2, 2, -1), (4, 3, -1), (2, 3, 2, -1)]
    indices = [np.s_[:], np.s_[:, ::2], np.s_[..., :3], np.s_[..., ::2], np.s_[1:], np.s_[:, 1:2]]
    for index, order, shape in itertools.product(indices, itertools.permutations(range(3)), shapes):
        wanted, ours = array[index].transpose(order).reshape(shape), gt.tensor(array)
        found = ours[index].permute(order).reshape(shape)
        assert_array_equal(found.numpy(), wanted, strict=True)
        ours[...] = -1
        assert (found.numpy() == -1).all() == np.shares_memory(wanted, array)


@pytest.mark.parametrize(
    ("error", "text", "action"),
    [
        (IndexError, "outside axis 1", lambda x: x[0, 3]),
        (IndexError, "too many", lambda x: x[0, 0, 0]),
        (TypeError, "embedding", lambda x: x[[0, 1]]),
        (ValueError, "negative", lambda x: x[::-1]),
        (ValueError, "cannot have the shape", lambda x: x.reshape(4, -1)),
        (ValueError, "does not broadcast", lambda x: x.broadcast_to((3, 3))),
        (ValueError, "no axis 2", lambda x: x.transpose(0, 2)),
        (ValueError, "not one number", bool),
        (ValueError, "nn.matmul", lambda x: x @ x),
        (ValueError, r"\.to\('cpu:0'\)", lambda x: x + x.to("meta")),
        (ValueError, "does not fit", lambda x: gt.full(1, 300, "uint8")),
        (ValueError, "negative length", lambda x: gt.zeros(-1)),
        (TypeError, "not NoneType", lambda x: gt.nn.embedding(x, None)),
        (TypeError, "Tensor", lambda x: x + np.ones(3)),
        (TypeError, "is no dtype", lambda x: gt.tensor("text")),
        (TypeError, "graphtree.tensor", lambda x: gt.Tensor()),
        (gt.LimitExceededError, "more than 8 axes", lambda x: gt.zeros([1] * 9)),
        (gt.NotFoundError, "nowhere", lambda x: x.to("nowhere")),
        (gt.NotFoundError, "nn.nothing", lambda x: gt.apply("nn.nothing", [x])),
        (MemoryError, "cpu", lambda x: gt.empty(1 << 53)),
    ],
)
def test_refusals(error, text, action):
    with pytest.raises(error, match=text):
        action(gt.ones((2, 3)))


def test_the_choice_of_stream(stream):
    x = gt.ones(1)
    with gt.Stream() as inner, gt.Stream("meta") as meta:
        assert ((x + 1).stream, gt.ones(1).stream, gt.ones(1, device="cpu").stream) == (inner, meta, inner)
    assert gt.current_stream() is stream
    inner.close()
    with pytest.raises(gt.InvalidStateError, match="closed"):
        inner.step()


def test_devices_are_listed():
    assert {"cpu:0", "meta:0"} <= {each.name for each in gt.devices() if not each.problem}
    assert gt.device("cpu") is gt.device("cpu:0")


def test_training_ops():
    logits, targets = gt.zeros((2, 4)), gt.tensor([1, 3])
    assert gt.nn.cross_entropy(logits, targets).tolist() == pytest.approx([np.log(4)] * 2)
    gradient = gt.nn.cross_entropy_backward(logits, targets, 4)
    assert gradient.tolist() == [[1, -3, 1, 1], [1, 1, 1, -3]]
    assert gt.nn.tanh_backward(gt.nn.tanh(logits), gt.nn.exp(logits)).tolist() == [[1] * 4] * 2
    assert gt.nn.sample(gt.nn.softmax(logits), gt.tensor([0.1, 0.6])).tolist() == [0, 2]
    table = gt.zeros((4, 4))
    gt.nn.scatter_add(table, targets, gradient)
    gt.nn.accumulate(table, gt.ones(4), 2)
    assert table[3].tolist() == [3, 3, 3, -1]
    gt.nn.adam(logits, gt.zeros((2, 4)), gt.zeros((2, 4)), gradient, 1, 0.5, 0.75)
    assert logits[0].tolist() == pytest.approx([-1, 1, -1, -1])
    state = gt.tensor([1, 0], gt.uint64)
    gt.nn.uniform(table, state)
    assert state.tolist() == [1, 16]


def test_comparisons_see_values():
    x = gt.tensor([[1, 2], [3, 4]])
    assert x[0, 1] == 2
    assert x[0, 1] != 3
    assert_array_equal(x > 2, [[False, False], [True, True]])
    assert_array_equal(np.int32(2) >= x, [[True, True], [False, False]])
    assert_array_equal(x == x.T, np.eye(2, dtype=bool))
    assert 3 in x
    assert 5 not in x
    assert (x == "text") is False
    assert {x: 1}[x] == 1
