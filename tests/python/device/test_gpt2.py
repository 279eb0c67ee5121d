"""A tiny random GPT-2 against a NumPy reference that has no cache."""

import numpy as np
from numpy.testing import assert_allclose
from tiny_gpt2 import CONFIG, random_weights, reference_logits

import gpt2


def test_generation_matches_the_reference(stream):
    weights = random_weights()
    model = gpt2.Model(CONFIG, weights, stream)
    for prompt in [3, 1, 4, 1, 5], [9, 2]:
        tokens = list(prompt)
        for token, logits in model.generate(prompt, 12):
            wanted = reference_logits(weights, tokens)
            assert_allclose(logits.numpy()[0], wanted, atol=1e-4)
            assert token == np.argmax(wanted)
            tokens.append(token)
        assert len(set(tokens[len(prompt) :])) > 2
    counts = stream.statistics()
    assert counts.traces == 3
    assert counts.recordings <= 8
    assert counts.unreplayed == 0
