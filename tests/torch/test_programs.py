"""The nine programs that PyTorch's own graph trees mostly refuse."""

import programs
import pytest


@pytest.mark.parametrize("program", programs.NINE)
@pytest.mark.parametrize("saved_in", ["spares"], indirect=True)  # That is how users run them.
def test_it_replays_with_the_values_of_inductor(compare, device, program, saved_in):
    report = compare(program, everything_replays=program is not programs.changing_shapes)
    assert report[-1].replays
    if device == "cuda":
        assert all(each.lifted_ops and not each.recaptured_ops for each in report if each.replays)
