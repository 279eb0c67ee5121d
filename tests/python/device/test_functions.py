"""A function gives what its body would, and replays."""

import collections

import pytest

import graphtree as gt

Pair = collections.namedtuple("Pair", "first second")


def test_results_are_kept_across_replays(stream):
    @gt.function
    def double(x):
        return x + x

    kept = []
    for i in range(12):
        kept.append(double(gt.full(2, i)))
        stream.step()
    assert [each.tolist() for each in kept] == [[2 * i] * 2 for i in range(12)]
    counts = stream.statistics(double)
    assert (counts.calls, counts.traces) == (12, 1)
    assert counts.replays >= 8


def test_parameters_change_without_a_trace(stream):
    @gt.function(parameters=["factor", "offsets"])
    def affine(x, factor, offsets=(0, 0)):
        return x * factor + offsets[0] - offsets[1]

    x = gt.ones(1)
    assert [affine(x, factor).item() for factor in (1, 2.5, -3, 4)] == [1, 2.5, -3, 4]
    assert affine(offsets=(10, 3), factor=2, x=x).item() == 9
    assert stream.statistics(affine).traces == 1


def test_nested_arguments_and_results():
    @gt.function
    def shuffle(tree, *rest, scale):
        return {"sum": tree["a"][0] + tree["a"][1], "pair": Pair(rest[0] * scale, None), "same": [tree["b"]]}

    for i in range(4):
        one, two = gt.tensor(1.0 * i), gt.tensor(2.0)
        result = shuffle({"a": [one, two], "b": one}, two, scale=3)
        assert (result["sum"].item(), result["pair"].first.item()) == (i + 2, 6)
        assert (result["pair"].second, result["same"][0].item()) == (None, i)


def test_each_signature_has_its_own_result_structure():
    @gt.function
    def rows(x):
        return list(x * 2) if len(x) > 1 else x * 3

    for _ in range(4):
        assert [row.item() for row in rows(gt.ones(2))] == [2, 2]
        assert rows(gt.ones(1)).tolist() == [3]
        assert [row.item() for row in rows(gt.ones(3))] == [2, 2, 2]


@pytest.mark.parametrize("count", [8, 9, 70])
def test_many_results_and_no_repeated_write(stream, count):
    @gt.function
    def spread(total):
        total += 1
        return [total * i for i in range(count)]

    total = gt.zeros(())
    for call in range(1, 5):
        assert [each.item() for each in spread(total)] == [call * i for i in range(count)]
    assert stream.statistics(spread).replays >= 2


def test_a_donated_input_is_reused_and_then_refused(stream):
    @gt.function(donate="x")
    def advance(x):
        return x + 1

    x = gt.zeros(1024)
    for _ in range(10):
        given, x = x, advance(x)
    assert x[0].item() == 10
    assert stream.statistics().recordings <= 3
    assert stream.statistics().live_bytes == 4096
    with pytest.raises(gt.InvalidStateError, match="donated"):
        given + 1


def test_a_body_that_reads_a_value_branches():
    @gt.function(parameters="by")
    def shrink(x, by):
        y = x * by
        return y - 100 if y.item() > 10 else (y, y + 1)

    for _ in range(3):
        assert shrink(gt.tensor(8.0), 2).item() == -84
        assert [each.item() for each in shrink(gt.tensor(2.0), 3)] == [6, 7]


def test_a_prepared_function_replays_on_a_frozen_stream(stream):
    @gt.function(static="weight")
    def scale(x, weight):
        return [x * weight + i for i in range(10)]

    weight = gt.full(3, 2)
    scale.prepare(gt.empty(3), weight)
    stream.step()
    stream.freeze()
    assert scale(gt.ones(3), weight)[9].tolist() == [11] * 3
    assert stream.statistics(scale).unreplayed == 0
