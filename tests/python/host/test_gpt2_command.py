"""examples/gpt2.py as a command, on a tiny model in a folder."""

import json

import pytest
import safetensors.numpy
import tokenizers
from tiny_gpt2 import CONFIG, WORDS, random_weights, reference_logits

import gpt2

SETTINGS = {"n_layer": CONFIG.layers, "n_head": CONFIG.heads, "layer_norm_epsilon": CONFIG.epsilon}
WEIGHTS = random_weights(capacity=512)


@pytest.fixture
def folder(tmp_path):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(i): i for i in range(WORDS)}, "0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps(SETTINGS))
    safetensors.numpy.save_file(WEIGHTS, tmp_path / "model.safetensors")
    return tmp_path


def error_of(capsys, folder, *arguments):
    with pytest.raises(SystemExit) as caught:
        gpt2.main(["--model", str(folder), *arguments])
    printed = capsys.readouterr()
    assert (caught.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    return printed.err


def test_500_tokens_take_at_most_8_recordings(capsys, folder):
    gpt2.main(["--model", str(folder), "--prompt", "3 1 4", "--tokens", "500"])
    printed = capsys.readouterr()
    tokens = list(map(int, printed.out.split()))
    assert (tokens[:3], len(tokens)) == ([3, 1, 4], 503)
    assert tokens[-1] == reference_logits(WEIGHTS, tokens[:-1]).argmax()
    assert int(printed.err.split("; ")[1].split()[0]) <= 8


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ([], "--prompt"),
        (["--prompt", ""], "empty"),
        (["--prompt", "1 " * 600], "600 tokens"),
        (["--prompt", "1", "--tokens", "512"], "lower --tokens"),
        (["--prompt", "1", "--tokens", "0"], "at least 1"),
        (["--prompt", "1", "--tokens", "many"], "many"),
        (["--prompt", "1", "--speed"], "--speed"),
        (["--prompt", "1", "--device", "abacus"], "abacus"),
        (["--prompt", "1", "--model", "not/a/valid/name"], "not/a/valid/name"),
    ],
)
def test_bad_arguments_get_one_line(capsys, folder, arguments, text):
    assert text in error_of(capsys, folder, *arguments)


def test_bad_models_get_one_line(capsys, folder):
    lacking = {name: array for name, array in WEIGHTS.items() if name != "h.1.ln_2.bias"}
    safetensors.numpy.save_file(lacking, folder / "model.safetensors")
    assert "lacks 'h.1.ln_2.bias'" in error_of(capsys, folder, "--prompt", "1")
    (folder / "config.json").write_text(json.dumps(SETTINGS | {"model_type": "bert"}))
    assert "model_type is 'bert'" in error_of(capsys, folder, "--prompt", "1")
    (folder / "config.json").unlink()
    assert "config.json" in error_of(capsys, folder, "--prompt", "1")
